/*
 * unpack.c
 *		Reading a result from its stored form, which packed.h describes.
 *
 * A restore or a subscription can put any bytes in the ledger, so we check
 * every read against the remaining length, and verify that every string is
 * valid UTF-8.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "compat.h"
#include "key/json.h"
#include "key/json_writer.h"
#include "ledger/packed.h"
#include "ledger/shape.h"

typedef struct Header
{
	PackedKind kind;
	uint64 n;
} Header;

typedef struct Unpacker
{
	StringInfoData in;
	int64 shape_id;		  /* id of the last shape fetched */
	StringInfoData shape; /* that shape's names; data is NULL if none yet */
	bool unordered;		  /* were any object's names out of jsonb's order? */
} Unpacker;

static void unpack_value(Unpacker *unpacker, JsonWriter *writer);

pg_noreturn static void
corrupt(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("saved result is corrupt"));
}

/* Consume "length" bytes of input, and return a pointer to them. */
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

static void
unpack_digits(StringInfo in, uint64 length, JsonWriter *writer)
{
	const uint8 *pairs = (const uint8 *) take(in, (length + 1) / 2);
	char *digits = palloc(length);

	for (uint64 i = 0; i < length; i++)
		digits[i] =
			PACKED_ALPHABET[i % 2 == 0 ? pairs[i / 2] / 16 : pairs[i / 2] % 16];
	json_write(writer, json_counted_string(digits, (int) length));
	pfree(digits);
}

static void
unpack_string(StringInfo in, Header header, JsonWriter *writer)
{
	if (header.kind == PACKED_STRING)
	{
		int length = (int) header.n;
		const char *utf8 = take(in, header.n);
		const char *string = utf8_to_server(utf8, &length);

		json_write(writer, json_counted_string(string, length));
		utf8_free(string, utf8);
	}
	else if (header.kind == PACKED_DIGITS)
		unpack_digits(in, header.n, writer);
	else
		corrupt();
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

static void
write_number(JsonWriter *writer, Numeric number)
{
	json_write(writer, json_numeric(number));
	pfree(number);
}

/*
 * Write an object's member names, reading them from the input or from its
 * shape.  They were packed in jsonb's key order, but that order depends on the
 * database encoding, so we set unpacker->unordered if it is wrong here.
 */
static void
unpack_names(Unpacker *unpacker, Header header, JsonWriter *object)
{
	StringInfo names = &unpacker->in;
	int previous = object->end;

	if (header.kind == PACKED_ROW)
	{
		int64 id = pq_getmsgint64(&unpacker->in);

		if (unpacker->shape.data == NULL || unpacker->shape_id != id)
			unpacker->shape = shape_fetch(id);
		unpacker->shape_id = id;
		names = &unpacker->shape;
		names->cursor = 0;
	}

	for (uint64 i = 0; i < header.n; i++)
	{
		int start = object->end;
		JsonbValue before;
		JsonbValue name;

		unpack_string(names, unpack_header(names), object);
		before =
			json_counted_string(object->out->data + previous, start - previous);
		name =
			json_counted_string(object->out->data + start, object->end - start);
		unpacker->unordered |= i > 0 && json_compare_names(&before, &name) >= 0;
		previous = start;
	}
}

static void
unpack_container(Unpacker *unpacker, Header header, JsonWriter *outer)
{
	JsonWriter container;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	/*
	 * Each value takes at least one byte, so a larger count is corrupt.  Check
	 * that before allocating space for the values.
	 */
	if (header.n > (uint64) (unpacker->in.len - unpacker->in.cursor))
		corrupt();

	container = json_open(
		outer, header.kind == PACKED_ARRAY ? JB_FARRAY : JB_FOBJECT, header.n);
	if (header.kind != PACKED_ARRAY)
		unpack_names(unpacker, header, &container);
	for (uint64 i = 0; i < header.n; i++)
		unpack_value(unpacker, &container);
	json_close(&container);
}

static void
unpack_value(Unpacker *unpacker, JsonWriter *writer)
{
	StringInfo in = &unpacker->in;
	Header header = unpack_header(in);
	int64 magnitude = (int64) (header.n / 2);

	switch (header.kind)
	{
		case PACKED_CONSTANT:
			if (header.n > PACKED_TRUE)
				corrupt();
			json_write(writer, header.n == PACKED_NULL
								   ? json_null()
								   : json_boolean(header.n == PACKED_TRUE));
			break;
		case PACKED_INTEGER:
			write_number(writer, int64_to_numeric(header.n % 2 ? -magnitude
															   : magnitude));
			break;
		case PACKED_NUMERIC:
			write_number(writer, unpack_numeric(in, header.n));
			break;
		case PACKED_STRING:
		case PACKED_DIGITS:
			unpack_string(in, header, writer);
			break;
		default:
			unpack_container(unpacker, header, writer);
	}
}

/* Rebuild a jsonb value, so that the server sorts the keys of every object. */
static Jsonb *
reorder(Jsonb *jsonb)
{
	JsonbParseState *state = NULL;
	JsonbValue root = json_root(jsonb);

	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_ELEM, &root));
}

/*
 * Convert a stored result, which may be toasted, back to jsonb.  Returns NULL
 * if the result was SQL NULL.
 */
Jsonb *
result_unpack(bytea *packed)
{
	bytea *bytes = pg_detoast_datum_packed(packed);
	Unpacker unpacker = {
		.in = {VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes)}};
	StringInfoData out;
	JsonWriter document;

	if (unpacker.in.len == 0)
		return NULL;

	initStringInfo(&out);
	document = json_begin(&out);
	unpack_value(&unpacker, &document);
	if (unpacker.in.cursor != unpacker.in.len)
		corrupt();
	return unpacker.unordered ? reorder(json_finish(&document))
							  : json_finish(&document);
}
