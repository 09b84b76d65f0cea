/*
 * pack.c
 *		Turning a result into its stored form, which packed.h describes.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"

#include "compat.h"
#include "key/json.h"
#include "ledger/packed.h"
#include "ledger/shape.h"

/* Four base 10000 digits, a sign and a kind fit in a header. */
#define MAX_INTEGER_WEIGHT 3

static void pack_value(StringInfo out, const JsonbValue *value,
					   int shaped_levels);

static void
pack_header(StringInfo out, PackedKind kind, uint64 n)
{
	uint64 header = n << PACKED_KIND_BITS | kind;

	for (; header >= 0x80; header >>= 7)
		appendStringInfoCharMacro(out, (char) (header | 0x80));
	appendStringInfoCharMacro(out, (char) header);
}

static inline int
alphabet_position(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	for (int i = 10; PACKED_ALPHABET[i] != '\0'; i++)
	{
		if (PACKED_ALPHABET[i] == c)
			return i;
	}
	return -1;
}

static bool
fits_alphabet(const char *string, int length)
{
	for (int i = 0; i < length; i++)
	{
		if (alphabet_position(string[i]) < 0)
			return false;
	}
	return true;
}

static void
pack_string(StringInfo out, const JsonbValue *value)
{
	int length = value->val.string.len;
	const char *string = utf8_from_server(value->val.string.val, &length);

	if (!fits_alphabet(string, length))
	{
		pack_header(out, PACKED_STRING, length);
		appendBinaryStringInfo(out, string, length);
		return;
	}

	pack_header(out, PACKED_DIGITS, length);
	enlargeStringInfo(out, length);
	for (int i = 0; i < length; i += 2)
		pq_writeint8(
			out, alphabet_position(string[i]) * 16 +
					 (i + 1 < length ? alphabet_position(string[i + 1]) : 0));
}

static void
pack_number(StringInfo out, Numeric numeric)
{
	JsonNumber number = json_number(numeric);

	if (number.scale == 0 && number.weight <= MAX_INTEGER_WEIGHT)
	{
		const uint8 *digit = (const uint8 *) number.digits;
		uint64 magnitude = 0;

		for (int i = 0; i <= number.weight; i++, digit += 2)
			magnitude = magnitude * 10000 +
						(i < number.ndigits ? digit[0] << 8 | digit[1] : 0);
		pack_header(out, PACKED_INTEGER, magnitude * 2 + number.negative);
	}
	else
	{
		int length = (int) (VARSIZE(number.sent) - VARHDRSZ);

		pack_header(out, PACKED_NUMERIC, length);
		appendBinaryStringInfo(out, VARDATA(number.sent), length);
	}
	pfree(number.sent);
}

static void
pack_array(StringInfo out, JsonbContainer *array, int shaped_levels)
{
	JsonbIterator *iterator = JsonbIteratorInit(array);
	JsonbIteratorToken token;
	JsonbValue element;

	pack_header(out, PACKED_ARRAY, JsonContainerSize(array));
	while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE)
	{
		if (token == WJB_ELEM)
			pack_value(out, &element, shaped_levels - 1);
	}
}

/* The names are written out, and then taken back if a shape can hold them. */
static void
pack_object(StringInfo out, JsonbContainer *object, int shaped_levels)
{
	int count = (int) JsonContainerSize(object);
	JsonbPair *members = json_members(object);
	int start = out->len;
	int first_name;
	StringInfoData names;
	int64 shape;

	pack_header(out, PACKED_OBJECT, count);
	first_name = out->len;
	for (int i = 0; i < count; i++)
		pack_string(out, &members[i].key);

	names = (StringInfoData){out->data + first_name, out->len - first_name};
	if (shaped_levels > 0 && names.len > (int) sizeof(shape) &&
		shape_store(&names, &shape))
	{
		out->len = start;
		pack_header(out, PACKED_ROW, count);
		pq_sendint64(out, shape);
	}

	for (int i = 0; i < count; i++)
		pack_value(out, &members[i].value, shaped_levels - 1);
	pfree(members);
}

static void
pack_value(StringInfo out, const JsonbValue *value, int shaped_levels)
{
	CHECK_FOR_INTERRUPTS();

	switch (value->type)
	{
		case jbvNull:
			pack_header(out, PACKED_CONSTANT, PACKED_NULL);
			break;
		case jbvBool:
			pack_header(out, PACKED_CONSTANT,
						value->val.boolean ? PACKED_TRUE : PACKED_FALSE);
			break;
		case jbvString:
			pack_string(out, value);
			break;
		case jbvNumeric:
			pack_number(out, value->val.numeric);
			break;
		case jbvBinary:
			check_stack_depth();
			if (JsonContainerIsObject(value->val.binary.data))
				pack_object(out, value->val.binary.data, shaped_levels);
			else
				pack_array(out, value->val.binary.data, shaped_levels);
			break;
		default:
			elog(ERROR, "unexpected jsonb type %d", (int) value->type);
	}
}

/*
 * Pack a result, which may be NULL.  Objects in its outermost shaped_levels
 * levels share their names through a shape.  Shapes are kept for ever, so those
 * levels must hold only column names, never names that are data.
 */
bytea *
result_pack(Jsonb *result, int shaped_levels)
{
	StringInfoData out;

	pq_begintypsend(&out);
	if (result != NULL)
	{
		JsonbValue root = json_root(result);

		pack_value(&out, &root, shaped_levels);
	}
	return pq_endtypsend(&out);
}
