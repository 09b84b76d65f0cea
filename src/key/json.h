/*
 * json.h
 *		The limits on requests and results, and the portable forms of their
 *		strings and numbers.
 */
#ifndef IDEMKEY_JSON_H
#define IDEMKEY_JSON_H

#include "utils/jsonb.h"

#include "compat.h"

#define JSON_MAX_DEPTH 200
#define JSON_DEFAULT_MAX_SIZE (16 * 1024 * 1024)

/* jsonb itself stops at 256 MB. */
#define JSON_MAX_MAX_SIZE (255 * 1024 * 1024)

/* The setting idemkey.max_size */
extern int idemkey_max_size;

/* A number as numeric_send() gives it: four fields, then base 10000 digits. */
typedef struct JsonNumber
{
	bytea *sent;
	int ndigits;
	int weight;
	bool negative;
	int scale;
	const char *digits; /* big-endian, two bytes each */
} JsonNumber;

static inline JsonbValue
json_null(void)
{
	return (JsonbValue){.type = jbvNull};
}

static inline JsonbValue
json_boolean(bool value)
{
	return (JsonbValue){.type = jbvBool, .val.boolean = value};
}

static inline JsonbValue
json_numeric(Numeric value)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = value};
}

static inline JsonbValue
json_counted_string(const char *string, int length)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {length, unconstify(char *, string)}};
}

static inline JsonbValue
json_string(const char *string)
{
	return json_counted_string(string, (int) strlen(string));
}

/* Return a jbvString as a null-terminated copy. */
static inline char *
json_cstring(const JsonbValue *string)
{
	return pnstrdup(string->val.string.val, string->val.string.len);
}

/* Free what utf8_from_server() or utf8_to_server() made of "input". */
static inline void
utf8_free(const char *converted, const char *input)
{
	if (converted != input)
		pfree(unconstify(char *, converted));
}

extern void json_check_size(Size size, const char *what);
pg_noreturn extern void json_wrong_type(const char *what, const char *wanted,
										JsonbValue *value);
extern void json_check_array(Jsonb *jsonb, const char *what);
extern Jsonb *json_within_limits(Datum datum, const char *what);
extern JsonbValue json_root(Jsonb *jsonb);
extern JsonbPair *json_members(JsonbContainer *object);
extern bool json_same_names(JsonbContainer *a, JsonbContainer *b);
extern int json_compare_names(const JsonbValue *a, const JsonbValue *b);
extern JsonNumber json_number(Numeric numeric);
extern void json_function_for(FmgrInfo *function, Oid oid, Oid argument_type);
extern const char *utf8_from_server(const char *string, int *length);
extern const char *utf8_to_server(const char *string, int *length);

#endif /* IDEMKEY_JSON_H */
