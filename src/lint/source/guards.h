/*
 * guards.h
 *		The conditions under which a statement runs, as raw expressions.
 */
#ifndef IDEMKEY_GUARDS_H
#define IDEMKEY_GUARDS_H

#include "lint/source/plpgsql.h"

/* The inherited conditions, and then the guards from the outermost in */
extern List *guard_conditions(List *inherited, const Text *body,
							  const Guard *guard);

/* A condition of which nothing is known */
extern Node *unknown_condition(const char *name);

#endif /* IDEMKEY_GUARDS_H */
