/*
 * name_conflicts.h
 *		Which statements fail on a name when their file runs a second time.
 */
#ifndef IDEMKEY_QUERY_NAME_CONFLICTS_H
#define IDEMKEY_QUERY_NAME_CONFLICTS_H

#include "lint/report/memo.h"

/* The names that a file has taken and freed so far */
typedef struct Names
{
	Memo *slots;
	Memo *origins;
} Names;

/*
 * A step needs a name to be free, or to be taken, and no earlier step of the
 * file has ensured that.
 */
typedef struct NameConflict
{
	const struct NameSlot *slot;
	bool needs_free;
	const char *what;	  /* such as "column t.c already exists" */
	const Change *change; /* valid only during the step */
} NameConflict;

extern bool object_starts_empty(const Names *names, const Object *object);
extern List *names_apply(Names *names, Deploy *deploy);
extern bool conflict_recurs(const NameConflict *conflict);

#endif /* IDEMKEY_QUERY_NAME_CONFLICTS_H */
