/*
 * unpack.c
 *		Reading a result from its stored form, which packed.h describes.
 *
 * A restore or a subscription can put any bytes in the ledger, so every read
 * is checked against what is left, and every string against its encoding.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "compat.h"
#include "key/json.h"
#include "ledger/packed.h"
#include "ledger/shape.h"

typedef struct Header
{
	PackedKind kind;
	uint64 n;
} Header;

static JsonbValue unpack_value(StringInfo in);

pg_noreturn static void
corrupt(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("saved result is corrupt"));
}

static const char *
take(StringInfo in, uint64 length)
{
	const char *start = in->data + in->cursor;

	if (length > (uint64) (in->len - in->cursor))
		corrupt();
	in->cursor += (int) length;
	return start;
}

static Header
unpack_header(StringInfo in)
{
	uint64 bits = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8 byte = *take(in, 1);

		bits |= (uint64) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return (Header){bits % (1 << PACKED_KIND_BITS),
							bits >> PACKED_KIND_BITS};
	}
	corrupt();
}

static JsonbValue
unpack_string(StringInfo in, Header header)
{
	int length = (int) header.n;
	const uint8 *pairs;
	char *digits;

	if (header.kind == PACKED_STRING)
	{
		const char *string = utf8_to_server(take(in, header.n), &length);

		return json_counted_string(string, length);
	}
	if (header.kind != PACKED_DIGITS)
		corrupt();

	pairs = (const uint8 *) take(in, (header.n + 1) / 2);
	digits = palloc(header.n);
	for (int i = 0; i < length; i++)
		digits[i] =
			PACKED_ALPHABET[i % 2 == 0 ? pairs[i / 2] / 16 : pairs[i / 2] % 16];
	return json_counted_string(digits, length);
}

static Numeric
unpack_numeric(StringInfo in, uint64 length)
{
	StringInfoData sent = {.data = unconstify(char *, take(in, length)),
						   .len = (int) length};
	Numeric numeric = DatumGetNumeric(
		DirectFunctionCall3(numeric_recv, PointerGetDatum(&sent),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));

	if (numeric_is_nan(numeric) || numeric_is_inf(numeric))
		corrupt();
	return numeric;
}

/* Each part takes a byte at least, which bounds what a header can ask for. */
static void *
allocate_parts(StringInfo in, Header header, Size size)
{
	if (header.n > (uint64) (in->len - in->cursor))
		corrupt();
	return palloc(header.n * size);
}

static JsonbValue
unpack_array(StringInfo in, Header header)
{
	JsonbValue *elements = allocate_parts(in, header, sizeof(JsonbValue));

	for (uint64 i = 0; i < header.n; i++)
		elements[i] = unpack_value(in);
	return (JsonbValue){.type = jbvArray,
						.val.array = {(int) header.n, elements}};
}

static JsonbValue
unpack_object(StringInfo in, Header header)
{
	JsonbPair *members = allocate_parts(in, header, sizeof(JsonbPair));
	StringInfo names = in;
	StringInfoData shape;

	if (header.kind == PACKED_ROW)
	{
		shape = shape_fetch(pq_getmsgint64(in));
		names = &shape;
	}
	for (uint64 i = 0; i < header.n; i++)
		members[i].key = unpack_string(names, unpack_header(names));
	for (uint64 i = 0; i < header.n; i++)
		members[i].value = unpack_value(in);
	return json_object_of(members, (int) header.n);
}

static JsonbValue
unpack_value(StringInfo in)
{
	Header header = unpack_header(in);
	int64 magnitude = (int64) (header.n / 2);

	switch (header.kind)
	{
		case PACKED_CONSTANT:
			if (header.n > PACKED_TRUE)
				corrupt();
			return header.n == PACKED_NULL
					   ? json_null()
					   : json_boolean(header.n == PACKED_TRUE);
		case PACKED_INTEGER:
			return json_numeric(
				int64_to_numeric(header.n % 2 ? -magnitude : magnitude));
		case PACKED_NUMERIC:
			return json_numeric(unpack_numeric(in, header.n));
		case PACKED_STRING:
		case PACKED_DIGITS:
			return unpack_string(in, header);
		default:
			check_stack_depth();
			CHECK_FOR_INTERRUPTS();
			return header.kind == PACKED_ARRAY ? unpack_array(in, header)
											   : unpack_object(in, header);
	}
}

/* The packed result may be toasted.  Returns NULL for SQL NULL. */
Jsonb *
result_unpack(bytea *packed)
{
	bytea *bytes = pg_detoast_datum_packed(packed);
	StringInfoData in = {.data = VARDATA_ANY(bytes),
						 .len = (int) VARSIZE_ANY_EXHDR(bytes)};
	JsonbValue root;

	if (in.len == 0)
		return NULL;

	root = unpack_value(&in);
	if (in.cursor != in.len)
		corrupt();
	return JsonbValueToJsonb(&root);
}
