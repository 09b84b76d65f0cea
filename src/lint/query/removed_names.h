/*
 * removed_names.h
 *		The names that a deploy takes away from old code.
 */
#ifndef IDEMKEY_QUERY_REMOVED_NAMES_H
#define IDEMKEY_QUERY_REMOVED_NAMES_H

#include "lint/report/memo.h"

/*
 * An object that old code may use, and that the deploy drops, renames or moves
 */
typedef struct RemovedName
{
	Object *object;
	Object *owner; /* its owner and name before the deploy */
	const char *name;
	Site *site;	   /* of the drop, or else of the first rename */
	bool cascaded; /* was it dropped by CASCADE? */
	bool if_exists;
	bool imagined;				 /* never existed? See note_creation(). */
	struct RemovedName *homonym; /* next of the same name, in any schema */
} RemovedName;

/* A zeroed struct is an empty set. */
typedef struct RemovedNames
{
	List *list; /* in the order of their statements */
	Memo *by_object;
	Memo *by_place; /* keyed by owner and name */
	Memo *by_name;
} RemovedNames;

typedef void (*RemovedNameVisitor)(Deploy *deploy,
								   const RemovedNames *removed_names,
								   RemovedName *removed);

extern void removed_names_note(RemovedNames *removed_names, Deploy *deploy,
							   const Step *step);
extern void removed_names_visit(const RemovedNames *removed_names,
								Deploy *deploy, RemovedNameVisitor visit);
extern RemovedName *removed_name_of(const RemovedNames *removed_names,
									const Object *object);
extern RemovedName *removed_name_from(const RemovedNames *removed_names,
									  const Object *owner, const char *name);
extern RemovedName *removed_names_named(const RemovedNames *removed_names,
										const char *name);
extern Object *removed_name_successor(const RemovedNames *removed_names,
									  Model *model, const RemovedName *removed);
extern Object *removed_name_as_found(const RemovedName *removed);
extern const char *removed_names_describe(const List *removed_names);

#endif /* IDEMKEY_QUERY_REMOVED_NAMES_H */
