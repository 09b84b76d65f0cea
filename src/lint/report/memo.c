/*
 * memo.c
 *		Maps in which a detector keeps notes on objects until the deploy ends.
 *
 * The key has a name as well as an object, because a statement can name a
 * column that the model does not have.
 */
#include "postgres.h"

#include "lint/report/memo.h"

/* Return the value stored for an object and a name, or NULL. */
void *
memo_find(Memo *memo, const void *object, const char *name)
{
	void **value = map_find(memo, object, name);

	return value != NULL ? *value : NULL;
}

/* Store a value, first creating the memo in the deploy's memory if needed. */
void
memo_set(Memo **memo, Deploy *deploy, const Object *object, const char *name,
		 void *value)
{
	*map_enter(memo, deploy->context, object, name) = value;
}

/*
 * Return the entry's value, first creating a zeroed one of this size if needed.
 */
void *
memo_enter(Memo **memo, MemoryContext context, const void *object,
		   const char *name, Size size)
{
	void **value = map_enter(memo, context, object, name);

	if (*value == NULL)
		*value = map_alloc(*memo, size);
	return *value;
}

/* lappend() in the deploy's memory */
List *
memo_append(Deploy *deploy, List *list, void *value)
{
	MemoryContext caller = MemoryContextSwitchTo(deploy->context);

	list = lappend(list, value);
	MemoryContextSwitchTo(caller);
	return list;
}
