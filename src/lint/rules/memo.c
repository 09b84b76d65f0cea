/*
 * memo.c
 *		What a check remembers about objects until the deploy ends.
 *
 * The key has a name as well as an object because a statement can name a column
 * that the model does not have.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/hsearch.h"

#include "lint/rules/memo.h"

typedef struct MemoKey
{
	const void *object;
	const char *name;
} MemoKey;

typedef struct MemoEntry
{
	MemoKey key;
	void *value;
} MemoEntry;

static uint32
hash_key(const void *pointer, Size size)
{
	const MemoKey *key = pointer;

	return hash_combine(
		murmurhash32((uint32) (uintptr_t) key->object),
		hash_bytes((const unsigned char *) key->name, strlen(key->name)));
}

static int
compare_keys(const void *left, const void *right, Size size)
{
	const MemoKey *a = left;
	const MemoKey *b = right;

	return a->object != b->object || strcmp(a->name, b->name) != 0;
}

static MemoEntry *
enter(Memo **memo, MemoryContext context, MemoKey key)
{
	MemoEntry *entry;
	bool found;

	if (*memo == NULL)
	{
		HASHCTL control = {.keysize = sizeof(MemoKey),
						   .entrysize = sizeof(MemoEntry),
						   .hash = hash_key,
						   .match = compare_keys,
						   .hcxt = context};

		*memo = hash_create("lint memo", 16, &control,
							HASH_ELEM | HASH_FUNCTION | HASH_COMPARE |
								HASH_CONTEXT);
	}
	entry = hash_search(*memo, &key, HASH_ENTER, &found);
	if (!found)
		*entry =
			(MemoEntry){{key.object, MemoryContextStrdup(context, key.name)}};
	return entry;
}

void *
memo_find(Memo *memo, const void *object, const char *name)
{
	MemoKey key = {object, name};
	MemoEntry *entry = memo ? hash_search(memo, &key, HASH_FIND, NULL) : NULL;

	return entry != NULL ? entry->value : NULL;
}

void
memo_set(Memo **memo, Review *review, const Object *object, const char *name,
		 void *value)
{
	enter(memo, review->context, (MemoKey){object, name})->value = value;
}

/* The value, which is a new zeroed struct of this size if there was none */
void *
memo_enter(Memo **memo, MemoryContext context, const void *object,
		   const char *name, Size size)
{
	MemoEntry *entry = enter(memo, context, (MemoKey){object, name});

	if (entry->value == NULL)
		entry->value = MemoryContextAllocZero(context, size);
	return entry->value;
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
