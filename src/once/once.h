/*
 * once.h
 *		The protocol that applies a key once: lock the key, look for its record,
 *		and then either replay the saved result or write and save one.
 */
#ifndef IDEMKEY_ONCE_ONCE_H
#define IDEMKEY_ONCE_ONCE_H

#include "storage/lock.h"

#include "once/call.h"
#include "once/keyed.h"
#include "once/refusal.h"

/* The setting idemkey.nowait */
extern bool idemkey_nowait;

/*
 * Why a call takes a turn at a key.
 *
 * TO_WRITE is a request, which either uses the key or is replayed.  It is the
 * only purpose that idemkey.nowait and the policy on_busy apply to.
 *
 * TO_SETTLE decides the outcome of a request, as complete(), succeed() and
 * cancel() do.  It waits for its turn, except in once_try().
 *
 * TO_OPERATE is an operator's action, such as forget().  It may change any
 * role's record, even a finished one.
 */
typedef enum Purpose
{
	TO_WRITE,  /* to use the key, or replay its result */
	TO_SETTLE, /* to decide the outcome of a request */
	TO_OPERATE /* to change a record as an operator */
} Purpose;

/*
 * A turn is one call's access to a key and its record, from once_begin(),
 * once_admit() or once_try() until once_end().
 */
typedef struct Turn
{
	const Call *call;
	Purpose purpose;
	LOCKTAG lock;  /* the key lock */
	bool locked;   /* do we hold the key lock? */
	bool waited;   /* has this turn had to wait yet? */
	bool found;	   /* does the key have a record? */
	Record record; /* that record, if found */
} Turn;

extern void once_begin(Turn *turn, const Call *call, Purpose purpose);
extern void once_admit(Turn *turn, const Call *call);
extern bool once_try(Turn *turn, const Call *call);
extern void once_save(Turn *turn, RecordState state, bytea *result);
extern void once_end(Turn *turn);
extern Answer once_run(const Call *call, const KeyedWrite *write,
					   Refusal *refusal);

#endif /* IDEMKEY_ONCE_ONCE_H */
