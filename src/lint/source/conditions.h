/*
 * conditions.h
 *		The conditions under which a statement runs, as raw expressions.
 */
#ifndef IDEMKEY_SOURCE_CONDITIONS_H
#define IDEMKEY_SOURCE_CONDITIONS_H

#include "lint/source/plpgsql.h"

/* The inherited conditions, and then the guards from the outermost in */
extern List *branch_conditions(List *inherited, const Text *body,
							   const Branch *branch);

/* A condition of which nothing is known */
extern Node *unknown_condition(const char *name);

#endif /* IDEMKEY_SOURCE_CONDITIONS_H */
