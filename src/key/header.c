/*
 * header.c
 *		Keys from the Idempotency-Key HTTP header.
 *
 * The IETF draft makes the value a Structured Field String (RFC 9651): double
 * quotes, with a backslash before a quote or a backslash, and then optionally
 * parameters, which mean nothing to us.  Most clients send the key bare.  Both
 * spellings give the same key.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "key/key.h"

PG_FUNCTION_INFO_V1(idemkey_from_header);

/* One character in UTF-8, with each byte as "%" and two hexadecimal digits */
#define TAIL "%[89ab][0-9a-f]"
#define ENCODED                                                                \
	"%[0-7][0-9a-f]|%(?:c[2-9a-f]|d[0-9a-f])" TAIL                             \
	"|%(?:e0%[ab]|ed%[89]|e[1-9abcef]%[89ab])[0-9a-f]" TAIL                    \
	"|%(?:f0%[9ab]|f4%8|f[1-3]%[89ab])[0-9a-f]" TAIL TAIL

/*
 * The parameters of RFC 9651, section 3.1.2.  Each value is an integer or date,
 * decimal, string, token, byte sequence, boolean or display string.
 */
#define PARAMETERS                                                             \
	"^(?:; *[a-z*][-a-z0-9_.*]*(?:=(?:"                                        \
	"@?-?[0-9]{1,15}|-?[0-9]{1,12}[.][0-9]{1,3}"                               \
	"|\"(?:[] !#-[^-~]|\\\\[\"\\\\])*\""                                       \
	"|[A-Za-z*][-!#$%&'*+.^_`|~0-9A-Za-z:/]*"                                  \
	"|:[A-Za-z0-9+/=]*:"                                                       \
	"|[?][01]"                                                                 \
	"|%\"(?:[ !#$&-~]|" ENCODED ")*\"))?)*$"

pg_noreturn static void
invalid_header(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("invalid Idempotency-Key header"), errdetail("%s", detail));
}

static inline bool
is_padding(char c)
{
	return c == ' ' || c == '\t';
}

static bool
is_parameters(const char *start, const char *end)
{
	return DatumGetBool(DirectFunctionCall2Coll(
		textregexeq, C_COLLATION_OID,
		PointerGetDatum(cstring_to_text_with_len(start, (int) (end - start))),
		CStringGetTextDatum(PARAMETERS)));
}

/* Read a quoted string, from just after its opening quote. */
static Key *
parse_quoted(const char *next, const char *end)
{
	StringInfoData key;

	initStringInfo(&key);
	for (; next < end && *next != '"'; next++)
	{
		if (*next == '\\' && (++next == end || (*next != '"' && *next != '\\')))
			invalid_header(
				"A backslash can only escape a quote or a backslash.");
		appendStringInfoCharMacro(&key, *next);
	}
	if (next == end)
		invalid_header("The closing quote is missing.");
	if (next + 1 != end && !is_parameters(next + 1, end))
		invalid_header(next[1] == ';'
						   ? "The parameters after the key are malformed."
						   : "There is text after the closing quote.");
	return key_parse(key.data, key.len, NULL);
}

Datum
idemkey_from_header(PG_FUNCTION_ARGS)
{
	text *header;
	const char *start;
	const char *end;
	Key *key;
	KeyBuffer printed;

	if (PG_ARGISNULL(0))
		key_missing();
	header = PG_GETARG_TEXT_PP(0);
	start = VARDATA_ANY(header);
	end = start + VARSIZE_ANY_EXHDR(header);

	while (start < end && is_padding(*start))
		start++;
	while (start < end && is_padding(end[-1]))
		end--;

	if (start < end && *start == '"')
		key = parse_quoted(start + 1, end);
	else
		key = key_parse(start, end - start, NULL);

	/*
	 * Refuse "null" and "undefined".  A client that sent one of them with every
	 * request would get its first request's result each time.
	 */
	key_print(key, printed);
	if (pg_strcasecmp(printed, "null") == 0 ||
		pg_strcasecmp(printed, "undefined") == 0)
		invalid_header(psprintf(
			"\"%s\" is what a client sends when it has no key.", printed));

	PG_RETURN_POINTER(key);
}
