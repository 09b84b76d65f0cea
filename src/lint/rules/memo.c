/*
 * memo.c
 *		What a check remembers about objects until the deploy ends.
 *
 * The key has a name as well as an object because a statement can name a column
 * that the model does not have.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "lint/rules/memo.h"

typedef struct MemoKey
{
	const Object *object;
	NameData name;
} MemoKey;

typedef struct MemoEntry
{
	MemoKey key;
	void *value;
} MemoEntry;

static MemoEntry *
search(Memo *memo, const Object *object, const char *name, HASHACTION action)
{
	MemoKey key = {object};

	namestrcpy(&key.name, name);
	return hash_search(memo, &key, action, NULL);
}

void *
memo_find(Memo *memo, const Object *object, const char *name)
{
	MemoEntry *entry = memo ? search(memo, object, name, HASH_FIND) : NULL;

	return entry != NULL ? entry->value : NULL;
}

void
memo_set(Memo **memo, Review *review, const Object *object, const char *name,
		 void *value)
{
	if (*memo == NULL)
	{
		HASHCTL control = {.keysize = sizeof(MemoKey),
						   .entrysize = sizeof(MemoEntry),
						   .hcxt = review->context};

		*memo = hash_create("lint memo", 16, &control,
							HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	search(*memo, object, name, HASH_ENTER)->value = value;
}

/* lappend() in the deploy's memory */
List *
memo_append(Review *review, List *list, void *value)
{
	MemoryContext caller = MemoryContextSwitchTo(review->context);

	list = lappend(list, value);
	MemoryContextSwitchTo(caller);
	return list;
}
