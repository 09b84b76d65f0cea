/*
 * json_argument.h
 *		Reading the JSON arguments of the linter, with errors that name the key.
 */
#ifndef IDEMKEY_ENGINE_JSON_ARGUMENT_H
#define IDEMKEY_ENGINE_JSON_ARGUMENT_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "compat.h"

/* A value, and where it was found */
typedef struct Field
{
	const char *key;  /* NULL unless it is a member of an object */
	const char *path; /* for messages, such as options.files["a.sql"].phase */
	JsonbValue value;
} Field;

extern Field *field_root(Jsonb *jsonb, const char *path);
extern List *field_members(const Field *field);
extern List *field_elements(const Field *field);
extern List *field_names(const Field *field);
extern bool field_is(const Field *field, const char *key);
extern bool field_boolean(const Field *field);
extern char *field_string(const Field *field);
extern char *field_scalar(const Field *field);
extern int field_choice(const Field *field, const char *const *choices,
						int count, const char *expected);
pg_noreturn extern void field_invalid(const Field *field, const char *expected);
pg_noreturn extern void field_unknown(const Field *field, const char *keys);

#endif /* IDEMKEY_ENGINE_JSON_ARGUMENT_H */
