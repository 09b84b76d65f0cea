/*
 * conditions.h
 *		The conditions under which a statement runs, as raw expressions.
 */
#ifndef IDEMKEY_SOURCE_CONDITIONS_H
#define IDEMKEY_SOURCE_CONDITIONS_H

#include "lint/source/plpgsql.h"

/* Return the inherited conditions, then the branch's, outermost first. */
extern List *branch_conditions(List *inherited, const Text *body,
							   const Branch *branch);

/* Make a condition whose value cannot be known: a reference to a variable. */
extern Node *unknown_condition(const char *name);

#endif /* IDEMKEY_SOURCE_CONDITIONS_H */
