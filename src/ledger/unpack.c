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

static JsonbValue *unpack_container(StringInfo in, Header header,
									JsonbParseState **state);

pg_noreturn static void
corrupt(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("saved result is corrupt"));
}

static const char *
take(StringInfo in, uint64 length)
{
	if (length > (uint64) (in->len - in->cursor))
		corrupt();
	return pq_getmsgbytes(in, (int) length);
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

static JsonbValue
unpack_scalar(StringInfo in, Header header)
{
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
		default:
			return unpack_string(in, header);
	}
}

static inline bool
is_container(Header header)
{
	return header.kind >= PACKED_ARRAY;
}

/* Add the next value to the array or object that is being built. */
static void
unpack_part(StringInfo in, JsonbIteratorToken token, JsonbParseState **state)
{
	Header header = unpack_header(in);
	JsonbValue scalar;

	CHECK_FOR_INTERRUPTS();
	if (is_container(header))
	{
		unpack_container(in, header, state);
		return;
	}
	scalar = unpack_scalar(in, header);
	pushJsonbValue(state, token, &scalar);
}

static JsonbValue *
unpack_names(StringInfo in, Header header)
{
	JsonbValue *names = palloc(header.n * sizeof(JsonbValue));
	StringInfoData shape;

	if (header.kind == PACKED_ROW)
	{
		shape = shape_fetch(pq_getmsgint64(in));
		in = &shape;
	}
	for (uint64 i = 0; i < header.n; i++)
		names[i] = unpack_string(in, unpack_header(in));
	return names;
}

static JsonbValue *
unpack_container(StringInfo in, Header header, JsonbParseState **state)
{
	JsonbValue *names;

	check_stack_depth();
	if (header.n > (uint64) (in->len - in->cursor))
		corrupt();

	if (header.kind == PACKED_ARRAY)
	{
		pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
		for (uint64 i = 0; i < header.n; i++)
			unpack_part(in, WJB_ELEM, state);
		return pushJsonbValue(state, WJB_END_ARRAY, NULL);
	}

	names = unpack_names(in, header);
	pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	for (uint64 i = 0; i < header.n; i++)
	{
		pushJsonbValue(state, WJB_KEY, &names[i]);
		unpack_part(in, WJB_VALUE, state);
	}
	pfree(names);
	return pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

/* The packed result may be toasted.  Returns NULL for SQL NULL. */
Jsonb *
result_unpack(bytea *packed)
{
	bytea *bytes = pg_detoast_datum_packed(packed);
	StringInfoData in = {.data = VARDATA_ANY(bytes),
						 .len = (int) VARSIZE_ANY_EXHDR(bytes)};
	JsonbParseState *state = NULL;
	JsonbValue root;
	Header header;

	if (in.len == 0)
		return NULL;

	header = unpack_header(&in);
	root = is_container(header) ? *unpack_container(&in, header, &state)
								: unpack_scalar(&in, header);
	if (in.cursor != in.len)
		corrupt();
	return JsonbValueToJsonb(&root);
}
