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
		pq_sendbyte(out, header | 0x80);
	pq_sendbyte(out, header);
}

static inline int
alphabet_position(char c)
{
	const char *found = memchr(PACKED_ALPHABET, c, sizeof(PACKED_ALPHABET) - 1);

	return found == NULL ? -1 : (int) (found - PACKED_ALPHABET);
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
	for (int i = 0; i < length; i += 2)
		pq_sendbyte(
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

/* Pack those parts of a container that the iterator gives as "wanted". */
static void
pack_each(StringInfo out, JsonbContainer *container, JsonbIteratorToken wanted,
		  int shaped_levels)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbIteratorToken token;
	JsonbValue part;

	while ((token = JsonbIteratorNext(&iterator, &part, true)) != WJB_DONE)
	{
		if (token == wanted)
			pack_value(out, &part, shaped_levels);
	}
}

static void
pack_object(StringInfo out, JsonbContainer *object, int shaped_levels)
{
	StringInfoData names;
	int64 shape;

	initStringInfo(&names);
	pack_each(&names, object, WJB_KEY, 0);
	if (shaped_levels > 0 && names.len > (int) sizeof(shape) &&
		shape_store(&names, &shape))
	{
		pack_header(out, PACKED_ROW, JsonContainerSize(object));
		pq_sendint64(out, shape);
	}
	else
	{
		pack_header(out, PACKED_OBJECT, JsonContainerSize(object));
		appendBinaryStringInfo(out, names.data, names.len);
	}
	pfree(names.data);
	pack_each(out, object, WJB_VALUE, shaped_levels - 1);
}

static void
pack_container(StringInfo out, JsonbContainer *container, int shaped_levels)
{
	check_stack_depth();

	if (JsonContainerIsObject(container))
		pack_object(out, container, shaped_levels);
	else
	{
		pack_header(out, PACKED_ARRAY, JsonContainerSize(container));
		pack_each(out, container, WJB_ELEM, shaped_levels - 1);
	}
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
			pack_container(out, value->val.binary.data, shaped_levels);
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
