/*
 * fingerprint.c
 *		What the ledger keeps of a request.
 *
 * A fingerprint is a version byte, a digest, and optionally a two-byte tag for
 * each of the request's first members.  The digest decides whether requests are
 * the same.  The tags only let an error name the members that changed.
 *
 * Version 1 digests the kind and then this encoding of the request, which is
 * the same for two values exactly when they are equal as jsonb:
 *
 *	null, false, true	'z', 'f', 't'
 *	string				's', text
 *	number				'+' or '-', int16 weight, int16 count, base 10000 digits
 *	array				'[', int32 count, the elements
 *	object				'{', int32 count, a text and a value for each member
 *
 * A text is an int32 length and UTF-8.  Integers are big-endian.  Members are
 * ordered by the length of their names in UTF-8, then by those bytes.
 *
 * Version 2 is cheaper to compute in SQL, and only the portable edition writes
 * it.  We must still recognize it, since a database can move between editions.
 * It digests the kind and then the request's jsonb_out() text in UTF-8, with
 * each number stripped of the zeros that end its fraction, and of its point if
 * no fraction is left: 1.50 becomes 1.5, and 2.0 becomes 2.  It has no tags.
 * It is written only if all member names are ASCII, so the order of members
 * does not depend on the database's encoding.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "utils/builtins.h"

#include "compat.h"
#include "key/buffer.h"
#include "key/digest.h"
#include "key/fingerprint.h"
#include "key/json.h"

#define VERSION_BINARY 1
#define VERSION_TEXT 2
#define FINGERPRINT_LENGTH (1 + DIGEST_LENGTH)
#define TAG_LENGTH 2
#define MAX_TAGS 64

PG_FUNCTION_INFO_V1(idemkey_fingerprint);

static void encode_value(StringInfo out, const JsonbValue *value);

static int
compare_in_utf8(const void *a, const void *b)
{
	const JsonbValue *left = &((const JsonbPair *) a)->key;
	const JsonbValue *right = &((const JsonbPair *) b)->key;
	int left_length = left->val.string.len;
	int right_length = right->val.string.len;
	const char *left_name =
		utf8_from_server(left->val.string.val, &left_length);
	const char *right_name =
		utf8_from_server(right->val.string.val, &right_length);
	int order = left_length != right_length
					? left_length - right_length
					: memcmp(left_name, right_name, left_length);

	utf8_free(left_name, left->val.string.val);
	utf8_free(right_name, right->val.string.val);
	return order;
}

/*
 * Return an object's members in the order that jsonb would give them in a UTF-8
 * database, so that a fingerprint does not depend on the encoding.
 */
static JsonbPair *
ordered_members(JsonbContainer *object)
{
	JsonbPair *members = json_members(object);

	if (GetDatabaseEncoding() != PG_UTF8)
		qsort(members, JsonContainerSize(object), sizeof(JsonbPair),
			  compare_in_utf8);
	return members;
}

/*
 * Append an object's canonical form to "out".  If "tags" is not NULL, also
 * append a tag to it for each member.
 */
static void
encode_object(StringInfo out, JsonbContainer *object, StringInfo tags)
{
	int count = (int) JsonContainerSize(object);
	JsonbPair *members = ordered_members(object);

	pq_sendbyte(out, '{');
	pq_sendint32(out, count);
	for (int i = 0; i < count; i++)
	{
		int start = out->len;

		digest_add_text(out, members[i].key.val.string.val,
						members[i].key.val.string.len);
		encode_value(out, &members[i].value);

		if (tags != NULL && i < MAX_TAGS)
		{
			pg_crc32c crc;

			INIT_CRC32C(crc);
			COMP_CRC32C(crc, out->data + start, out->len - start);
			FIN_CRC32C(crc);
			pq_sendint16(tags, (uint16) crc);
		}
	}
	pfree(members);
}

static void
encode_array(StringInfo out, JsonbContainer *array)
{
	JsonbIterator *iterator = JsonbIteratorInit(array);
	JsonbIteratorToken token;
	JsonbValue element;

	pq_sendbyte(out, '[');
	pq_sendint32(out, JsonContainerSize(array));
	while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE)
	{
		if (token == WJB_ELEM)
			encode_value(out, &element);
	}
}

static void
encode_number(StringInfo out, Numeric numeric)
{
	JsonNumber number = json_number(numeric);

	buffer_reserve(out, 1 + 2 * sizeof(int16));
	pq_writeint8(out, number.negative ? '-' : '+');
	pq_writeint16(out, number.weight);
	pq_writeint16(out, number.ndigits);
	buffer_append(out, number.digits, 2 * number.ndigits);
	pfree(number.sent);
}

static void
encode_value(StringInfo out, const JsonbValue *value)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	switch (value->type)
	{
		case jbvNull:
			pq_sendbyte(out, 'z');
			break;
		case jbvBool:
			pq_sendbyte(out, value->val.boolean ? 't' : 'f');
			break;
		case jbvString:
			pq_sendbyte(out, 's');
			digest_add_text(out, value->val.string.val, value->val.string.len);
			break;
		case jbvNumeric:
			encode_number(out, value->val.numeric);
			break;
		case jbvBinary:
			if (JsonContainerIsObject(value->val.binary.data))
				encode_object(out, value->val.binary.data, NULL);
			else
				encode_array(out, value->val.binary.data);
			break;
		default:
			elog(ERROR, "unexpected jsonb type %d", (int) value->type);
	}
}

/*
 * Compute a request's version 1 fingerprint.  tag_members may be true only if
 * the request is an object.
 */
bytea *
fingerprint_make(FingerprintKind kind, Jsonb *request, bool tag_members)
{
	JsonbValue root = json_root(request);
	StringInfoData message;
	StringInfoData fingerprint;

	pq_begintypsend(&fingerprint);
	pq_sendbyte(&fingerprint, VERSION_BINARY);
	appendStringInfoSpaces(&fingerprint, DIGEST_LENGTH);

	initStringInfo(&message);
	pq_sendbyte(&message, kind);
	if (tag_members)
		encode_object(&message, &request->root, &fingerprint);
	else
		encode_value(&message, &root);

	digest_compute(&message, (uint8 *) VARDATA(fingerprint.data) + 1);
	pfree(message.data);
	return pq_endtypsend(&fingerprint);
}

/* Do two fingerprints have the same version and digest?  Tags are ignored. */
bool
fingerprint_matches(const bytea *a, const bytea *b)
{
	return VARSIZE_ANY_EXHDR(a) >= FINGERPRINT_LENGTH &&
		   VARSIZE_ANY_EXHDR(b) >= FINGERPRINT_LENGTH &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), FINGERPRINT_LENGTH) == 0;
}

/* Append JSON text to "out", without the zeros that end numbers' fractions. */
static void
append_trimmed(StringInfo out, const char *json)
{
	bool in_string = false;

	while (*json != '\0')
	{
		int length = *json == '\\' ? 2 : 1;
		int kept = length;

		if (*json == '"')
			in_string = !in_string;
		else if (*json == '.' && !in_string)
		{
			kept = length = 1 + (int) strspn(json + 1, "0123456789");
			while (json[kept - 1] == '0')
				kept--;
			if (kept == 1)
				kept = 0;
		}
		appendBinaryStringInfo(out, json, kept);
		json += length;
	}
}

/*
 * Is "saved" the request's version 2 fingerprint?  We compute nothing if it has
 * another version.
 */
bool
fingerprint_matches_text(const bytea *saved, FingerprintKind kind,
						 Jsonb *request)
{
	StringInfoData json;
	StringInfoData message;
	const char *utf8;
	uint8 digest[DIGEST_LENGTH];

	if (VARSIZE_ANY_EXHDR(saved) != FINGERPRINT_LENGTH ||
		*VARDATA_ANY(saved) != VERSION_TEXT)
		return false;

	initStringInfo(&json);
	(void) JsonbToCString(&json, &request->root, (int) VARSIZE(request));
	utf8 = utf8_from_server(json.data, &json.len);

	initStringInfo(&message);
	pq_sendbyte(&message, kind);
	append_trimmed(&message, utf8);
	digest_compute(&message, digest);

	utf8_free(utf8, json.data);
	pfree(json.data);
	pfree(message.data);
	return memcmp(VARDATA_ANY(saved) + 1, digest, DIGEST_LENGTH) == 0;
}

bytea *
fingerprint_without_tags(const bytea *fingerprint)
{
	return cstring_to_text_with_len(
		VARDATA_ANY(fingerprint),
		(int) Min(VARSIZE_ANY_EXHDR(fingerprint), FINGERPRINT_LENGTH));
}

static int
tag_count(const bytea *fingerprint)
{
	return ((int) VARSIZE_ANY_EXHDR(fingerprint) - FINGERPRINT_LENGTH) /
		   TAG_LENGTH;
}

static const char *
tag_at(const bytea *fingerprint, int position)
{
	return VARDATA_ANY(fingerprint) + FINGERPRINT_LENGTH +
		   (Size) position * TAG_LENGTH;
}

static bool
has_tag(const bytea *fingerprint, const char *tag)
{
	for (int i = 0; i < tag_count(fingerprint); i++)
	{
		if (memcmp(tag_at(fingerprint, i), tag, TAG_LENGTH) == 0)
			return true;
	}
	return false;
}

/*
 * List the members of "request" that the saved request lacked or had with
 * another value, for the detail of a mismatch error.
 *
 * A tag collision can hide a member, but we never name one wrongly.  For that
 * reason we name none if the saved tags might not cover every member.
 */
List *
fingerprint_new_members(const bytea *saved, Jsonb *request)
{
	bytea *current = fingerprint_make(FINGERPRINT_REQUEST, request, true);
	JsonbPair *members = ordered_members(&request->root);
	List *names = NIL;

	if (tag_count(saved) <= 0 || tag_count(saved) >= MAX_TAGS)
		return NIL;

	for (int i = 0; i < tag_count(current); i++)
	{
		if (!has_tag(saved, tag_at(current, i)))
			names = lappend(names, json_cstring(&members[i].key));
	}
	return names;
}

Datum
idemkey_fingerprint(PG_FUNCTION_ARGS)
{
	Jsonb *request = json_within_limits(PG_GETARG_DATUM(0), "request");

	PG_RETURN_BYTEA_P(fingerprint_make(FINGERPRINT_REQUEST, request, false));
}
