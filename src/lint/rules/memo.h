/*
 * memo.h
 *		What a check remembers about objects until the deploy ends.
 */
#ifndef IDEMKEY_MEMO_H
#define IDEMKEY_MEMO_H

#include "lint/rules/rule.h"

/* A map from an object and a name to a pointer.  NULL is an empty one. */
typedef struct HTAB Memo;

extern void *memo_find(Memo *memo, const void *object, const char *name);
extern void memo_set(Memo **memo, Review *review, const Object *object,
					 const char *name, void *value);
extern void *memo_enter(Memo **memo, MemoryContext context, const void *object,
						const char *name, Size size);
extern List *memo_append(Review *review, List *list, void *value);

#endif /* IDEMKEY_MEMO_H */
