/*
 * placeholder.h
 *		Variables, and the templates' placeholders that take their values.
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

/* The name that is read in place of a variable with no value */
extern char *variable_stand_in(Variables *variables, const char *name,
							   const char *spelling);

extern const Text *placeholders_fill(Variables *variables, const Text *file);
extern const char *placeholders_restore(Variables *variables, const char *text);

#endif /* IDEMKEY_PLACEHOLDER_H */
