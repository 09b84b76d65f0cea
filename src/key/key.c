/*
 * key.c
 *		Input, output and casts of the idemkey type.
 *
 * Every way of making a key from characters ends in key_parse().
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/builtins.h"

#include "key/key.h"

PG_FUNCTION_INFO_V1(idemkey_in);
PG_FUNCTION_INFO_V1(idemkey_out);
PG_FUNCTION_INFO_V1(idemkey_recv);
PG_FUNCTION_INFO_V1(idemkey_send);
PG_FUNCTION_INFO_V1(idemkey_from_text);
PG_FUNCTION_INFO_V1(idemkey_to_text);
PG_FUNCTION_INFO_V1(idemkey_from_uuid);
PG_FUNCTION_INFO_V1(idemkey_to_uuid);

static inline bool
hyphen_precedes(int byte)
{
	return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

static inline int
hex_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	if (c >= 'a' && c <= 'f')
		return c - 'a' + 10;
	if (c >= 'A' && c <= 'F')
		return c - 'A' + 10;
	return -1;
}

/*
 * Parse a UUID in the 8-4-4-4-12 form.  We do not use uuid_in(), because it
 * also accepts braces and other hyphenations, and those are different keys.
 */
static bool
parse_uuid(const char *string, size_t length, unsigned char *bytes)
{
	if (length != KEY_UUID_LENGTH)
		return false;

	for (int i = 0; i < UUID_LEN; i++)
	{
		int high;
		int low;

		if (hyphen_precedes(i) && *string++ != '-')
			return false;
		high = hex_value(*string++);
		low = hex_value(*string++);
		if (high < 0 || low < 0)
			return false;
		bytes[i] = high << 4 | low;
	}
	return true;
}

/* Return the reason why a string is not a valid key, or NULL if it is one. */
static const char *
syntax_fault(const char *string, size_t length)
{
	if (length == 0)
		return "A key cannot be empty.";
	for (size_t i = 0; i < length; i++)
	{
		unsigned char c = string[i];

		if (c < ' ' || c > '~')
			return psprintf("Character %zu is not printable ASCII.", i + 1);
	}
	if (string[0] == ' ' || string[length - 1] == ' ')
		return "A key cannot start or end with a space.";
	return NULL;
}

/*
 * Make a key from its characters, which need not be terminated.  Returns NULL
 * only after saving a soft error in escontext.
 *
 * The input is not quoted in the errors, as it may be huge or not be text.
 */
Key *
key_parse(const char *string, size_t length, Node *escontext)
{
	unsigned char uuid[UUID_LEN];
	const char *fault;

	if (parse_uuid(string, length, uuid))
		return key_from_uuid(uuid);

	if (length > KEY_MAX_LENGTH)
		ereturn(escontext, NULL,
				(errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				 errmsg("idempotency key is too long"),
				 errdetail("It has %zu bytes, and the limit is %d.", length,
						   KEY_MAX_LENGTH)));

	fault = syntax_fault(string, length);
	if (fault != NULL)
		ereturn(escontext, NULL,
				(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				 errmsg("invalid idempotency key"), errdetail("%s", fault)));

	return cstring_to_text_with_len(string, (int) length);
}

Key *
key_from_uuid(const unsigned char *bytes)
{
	Key *key = palloc(VARHDRSZ + 1 + UUID_LEN);

	SET_VARSIZE(key, VARHDRSZ + 1 + UUID_LEN);
	*VARDATA(key) = KEY_UUID_MARK;
	memcpy(VARDATA(key) + 1, bytes, UUID_LEN);
	return key;
}

/* Print a key into the buffer, terminated, and return its length. */
int
key_print(const Key *key, KeyBuffer buffer)
{
	const char *data = VARDATA_ANY(key);
	int length = 0;

	if (key_is_uuid(key))
	{
		for (int i = 0; i < UUID_LEN; i++)
		{
			if (hyphen_precedes(i))
				buffer[length++] = '-';
			length += (int) hex_encode(&data[1 + i], 1, &buffer[length]);
		}
	}
	else
	{
		length = (int) VARSIZE_ANY_EXHDR(key);
		memcpy(buffer, data, length);
	}
	buffer[length] = '\0';
	return length;
}

char *
key_to_cstring(const Key *key)
{
	KeyBuffer buffer;

	key_print(key, buffer);
	return pstrdup(buffer);
}

void
key_missing(void)
{
	ereport(
		ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		errmsg("idempotency key is missing"),
		errhint(
			"Make the key once, before the first attempt, and send it with every retry."));
}

/*
 * Fetch a key argument.  Functions that take one are not strict, since a
 * strict function would answer a missing key by silently doing nothing.
 */
Key *
key_argument(FunctionCallInfo fcinfo, int argno)
{
	if (PG_ARGISNULL(argno))
		key_missing();
	return PG_GETARG_KEY(argno);
}

Datum
idemkey_in(PG_FUNCTION_ARGS)
{
	const char *string = PG_GETARG_CSTRING(0);

	PG_RETURN_POINTER(key_parse(string, strlen(string), fcinfo->context));
}

Datum
idemkey_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(key_to_cstring(PG_GETARG_KEY(0)));
}

/* The binary form is the printed text, so a driver can treat a key as text. */
Datum
idemkey_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length = message->len - message->cursor;

	PG_RETURN_POINTER(key_parse(pq_getmsgbytes(message, length), length, NULL));
}

Datum
idemkey_send(PG_FUNCTION_ARGS)
{
	return idemkey_to_text(fcinfo);
}

Datum
idemkey_from_text(PG_FUNCTION_ARGS)
{
	text *string = PG_GETARG_TEXT_PP(0);

	PG_RETURN_POINTER(
		key_parse(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string), NULL));
}

Datum
idemkey_to_text(PG_FUNCTION_ARGS)
{
	KeyBuffer buffer;
	int length = key_print(PG_GETARG_KEY(0), buffer);

	PG_RETURN_TEXT_P(cstring_to_text_with_len(buffer, length));
}

Datum
idemkey_from_uuid(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(key_from_uuid(PG_GETARG_UUID_P(0)->data));
}

Datum
idemkey_to_uuid(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(uuid_in, idemkey_out(fcinfo));
}
