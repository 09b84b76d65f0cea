/*
 * memo.h
 *		What a check remembers about objects until the deploy ends.
 */
#ifndef IDEMKEY_MEMO_H
#define IDEMKEY_MEMO_H

#include "lint/rules/rule.h"
#include "lint/schema/map.h"

/* NULL is an empty one. */
typedef Map Memo;

extern void *memo_find(Memo *memo, const void *object, const char *name);
extern void memo_set(Memo **memo, Review *review, const Object *object,
					 const char *name, void *value);
extern void *memo_enter(Memo **memo, MemoryContext context, const void *object,
						const char *name, Size size);
extern List *memo_append(Review *review, List *list, void *value);

#endif /* IDEMKEY_MEMO_H */
