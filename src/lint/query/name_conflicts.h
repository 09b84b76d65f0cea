/*
 * name_conflicts.h
 *		Which steps really fail when their file runs again.
 */
#ifndef IDEMKEY_QUERY_NAME_CONFLICTS_H
#define IDEMKEY_QUERY_NAME_CONFLICTS_H

#include "lint/report/memo.h"

/* The names that a file takes and frees */
typedef struct Names
{
	Memo *slots;
	Memo *origins;
} Names;

/* A step's need for a name to be free, or taken, that it was first to touch */
typedef struct NameConflict
{
	const struct NameSlot *slot;
	bool needs_free;
	const char *what;	  /* "column t.c already exists" */
	const Change *change; /* good during the step only */
} NameConflict;

extern bool object_starts_empty(const Names *names, const Object *object);
extern List *names_apply(Names *names, Deploy *deploy);
extern bool conflict_recurs(const NameConflict *conflict);

#endif /* IDEMKEY_QUERY_NAME_CONFLICTS_H */
