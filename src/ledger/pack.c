/*
 * pack.c
 *		Turning a result into its stored form, which packed.h describes.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"

#include "compat.h"
#include "key/buffer.h"
#include "key/json.h"
#include "ledger/packed.h"
#include "ledger/shape.h"

/*
 * The largest numeric weight that we store as PACKED_INTEGER.  Four base-10000
 * digits, a sign and the kind fit in a 64-bit header.
 */
#define MAX_INTEGER_WEIGHT 3

typedef struct Packer
{
	StringInfo out;

	/* The names last passed to shape_store(), and what it returned for them */
	StringInfoData names;
	bool shared;
	int64 shape;
} Packer;

static void pack_value(Packer *packer, const JsonbValue *value,
					   int shaped_levels);

static void
pack_header(StringInfo out, PackedKind kind, uint64 n)
{
	uint64 header = n << PACKED_KIND_BITS | kind;

	for (; header >= 0x80; header >>= 7)
		appendStringInfoCharMacro(out, (char) (header | 0x80));
	appendStringInfoCharMacro(out, (char) header);
}

/* Return the position of "c" in PACKED_ALPHABET, or -1 if it is not there. */
static inline int
alphabet_position(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	if (c >= 'a') /* rules out most names and words at once */
		return -1;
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
pack_digits(StringInfo out, const char *string, int length)
{
	pack_header(out, PACKED_DIGITS, length);
	enlargeStringInfo(out, length);
	for (int i = 0; i < length; i += 2)
		pq_writeint8(
			out, alphabet_position(string[i]) * 16 +
					 (i + 1 < length ? alphabet_position(string[i + 1]) : 0));
}

static void
pack_string(StringInfo out, const JsonbValue *value)
{
	int length = value->val.string.len;
	const char *string = utf8_from_server(value->val.string.val, &length);

	if (fits_alphabet(string, length))
		pack_digits(out, string, length);
	else
	{
		pack_header(out, PACKED_STRING, length);
		buffer_append(out, string, length);
	}
	utf8_free(string, value->val.string.val);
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
		buffer_append(out, VARDATA(number.sent), length);
	}
	pfree(number.sent);
}

static void
pack_array(Packer *packer, JsonbContainer *array, int shaped_levels)
{
	JsonbIterator *iterator = JsonbIteratorInit(array);
	JsonbIteratorToken token;
	JsonbValue element;

	pack_header(packer->out, PACKED_ARRAY, JsonContainerSize(array));
	while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE)
	{
		if (token == WJB_ELEM)
			pack_value(packer, &element, shaped_levels - 1);
	}
}

/*
 * Try to store an object's packed names as a shape.  Returns true, with the id
 * in packer->shape, on success.  All the rows of a result have the same names,
 * so we remember the last answer.
 */
static bool
share_names(Packer *packer, const StringInfoData *names)
{
	if (names->len != packer->names.len ||
		memcmp(names->data, packer->names.data, names->len) != 0)
	{
		packer->names.data =
			memcpy(palloc(names->len), names->data, names->len);
		packer->names.len = names->len;
		packer->shared = shape_store(names, &packer->shape);
	}
	return packer->shared;
}

/*
 * Pack an object.  We first write its names in full, as a PACKED_OBJECT.  If
 * they are longer than a shape id and can be stored as a shape, we then back up
 * and write a PACKED_ROW with the id instead.
 */
static void
pack_object(Packer *packer, JsonbContainer *object, int shaped_levels)
{
	StringInfo out = packer->out;
	int count = (int) JsonContainerSize(object);
	JsonbPair *members = json_members(object);
	int start = out->len;
	int first_name;
	StringInfoData names;

	pack_header(out, PACKED_OBJECT, count);
	first_name = out->len;
	for (int i = 0; i < count; i++)
		pack_string(out, &members[i].key);

	names = (StringInfoData){out->data + first_name, out->len - first_name};
	if (shaped_levels > 0 && names.len > (int) sizeof(packer->shape) &&
		share_names(packer, &names))
	{
		out->len = start;
		pack_header(out, PACKED_ROW, count);
		pq_sendint64(out, packer->shape);
	}

	for (int i = 0; i < count; i++)
		pack_value(packer, &members[i].value, shaped_levels - 1);
	pfree(members);
}

static void
pack_value(Packer *packer, const JsonbValue *value, int shaped_levels)
{
	StringInfo out = packer->out;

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
				pack_object(packer, value->val.binary.data, shaped_levels);
			else
				pack_array(packer, value->val.binary.data, shaped_levels);
			break;
		default:
			elog(ERROR, "unexpected jsonb type %d", (int) value->type);
	}
}

/*
 * Convert a result, which may be NULL, to its stored form.
 *
 * Objects in the outermost "shaped_levels" levels of nesting store their member
 * names as a shape (see shape.c).  Shapes are never deleted, so those levels
 * must contain only column names, never names that come from user data.
 */
bytea *
result_pack(Jsonb *result, int shaped_levels)
{
	StringInfoData out;

	pq_begintypsend(&out);
	if (result != NULL)
	{
		JsonbValue root = json_root(result);
		Packer packer = {&out};

		pack_value(&packer, &root, shaped_levels);
	}
	return pq_endtypsend(&out);
}
