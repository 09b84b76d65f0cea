/*
 * json.h
 *		A JSON document as a tree that remembers its lines.
 */
#ifndef IDEMKEY_CLI_JSON_H
#define IDEMKEY_CLI_JSON_H

#include "lib/stringinfo.h"

#include "cli/base/array.h"

typedef enum JsonKind
{
	JSON_NULL,
	JSON_LITERAL, /* a number or a boolean */
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT
} JsonKind;

typedef struct Json
{
	JsonKind kind;
	const char *key;  /* its key, if it is a member of an object */
	const char *text; /* of a scalar */
	Array children;
	const char *file; /* NULL unless it was parsed */
	int line;
} Json;

extern Json *json_parse(char *text, const char *file);
extern Json *json_try_parse(char *text, const char *file);
extern Json *json_make(JsonKind kind, const char *text);

/* Return an object's member, or NULL if the object lacks the key. */
extern Json *json_get(const Json *object, const char *key);

/* Set an object's member, replacing any with that key.  Returns "value". */
extern Json *json_set(Json *object, const char *key, Json *value);

extern void json_write(StringInfo out, const Json *json);
extern char *json_text(const Json *json);

#endif /* IDEMKEY_CLI_JSON_H */
