/*
 * once.h
 *		Lock, probe, replay or run, record.
 */
#ifndef IDEMKEY_ONCE_ONCE_H
#define IDEMKEY_ONCE_ONCE_H

#include "storage/lock.h"

#include "once/call.h"
#include "once/keyed.h"
#include "once/refusal.h"

typedef enum Purpose
{
	TO_WRITE,  /* to use the key, or else to replay it */
	TO_SETTLE, /* a later word on it, which always waits for its turn */
	TO_OPERATE /* to change even a finished record, of any role */
} Purpose;

/* One call's turn at a key, from once_begin() to once_end() */
typedef struct Turn
{
	const Call *call;
	Purpose purpose;
	LOCKTAG lock;
	bool locked;
	bool waited;
	bool found;
	Record record; /* if found */
} Turn;

extern void once_begin(Turn *turn, const Call *call, Purpose purpose);
extern void once_admit(Turn *turn, const Call *call);
extern void once_save(Turn *turn, RecordState state, bytea *result);
extern void once_end(Turn *turn);
extern Answer once_run(const Call *call, const KeyedWrite *write,
					   Refusal *refusal);

#endif /* IDEMKEY_ONCE_ONCE_H */
