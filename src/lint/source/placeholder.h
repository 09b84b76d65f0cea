/*
 * placeholder.h
 *		Template placeholders such as ${name}, and the variables that fill
 *		them.
 */
#ifndef IDEMKEY_PLACEHOLDER_H
#define IDEMKEY_PLACEHOLDER_H

#include "nodes/pg_list.h"

#include "lint/source/text.h"

typedef struct Variables Variables;

/* The definitions are DefElems.  Names match in any case. */
extern Variables *variables_create(List *definitions);
extern const char *variable_value(Variables *variables, const char *name);
extern void variable_set(Variables *variables, const char *name,
						 const char *value);

/*
 * Return the dummy for a variable with no value: an identifier such as
 * __name__, which is parsed in its place.  "spelling" is how the file wrote it.
 */
extern char *variable_dummy(Variables *variables, const char *name,
							const char *spelling);

extern const Text *placeholders_fill(Variables *variables, const Text *file);

/* Describe the dummies in some SQL, for Sent.placeholders. */
extern const char *placeholders_list(Variables *variables, const char *sql);

/* Put the placeholders back in place of their dummies. */
extern const char *placeholders_restore(Variables *variables, const char *text);

#endif /* IDEMKEY_PLACEHOLDER_H */
