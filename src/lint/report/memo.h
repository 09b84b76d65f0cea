/*
 * memo.h
 *		Maps in which a detector keeps notes on objects until the deploy ends.
 */
#ifndef IDEMKEY_REPORT_MEMO_H
#define IDEMKEY_REPORT_MEMO_H

#include "lint/model/map.h"
#include "lint/report/detector.h"

/* A NULL Memo pointer is an empty memo. */
typedef Map Memo;

extern void *memo_find(Memo *memo, const void *object, const char *name);
extern void memo_set(Memo **memo, Deploy *deploy, const Object *object,
					 const char *name, void *value);
extern void *memo_enter(Memo **memo, MemoryContext context, const void *object,
						const char *name, Size size);
extern List *memo_append(Deploy *deploy, List *list, void *value);

#endif /* IDEMKEY_REPORT_MEMO_H */
