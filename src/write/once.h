/*
 * once.h
 *		Lock, probe, replay or run, record.
 */
#ifndef IDEMKEY_ONCE_H
#define IDEMKEY_ONCE_H

#include "storage/lock.h"

#include "write/call.h"
#include "write/keyed.h"
#include "write/refusal.h"

/* One call's turn at a key, from once_begin() to once_end() */
typedef struct Turn
{
	const Call *call;
	LOCKTAG lock;
	bool locked;
	bool found;
	Record record; /* if found */
} Turn;

typedef struct Answer
{
	Jsonb *result; /* NULL for SQL NULL */
	bool replayed;
} Answer;

extern Refusal once_begin(Turn *turn, const Call *call);
extern void once_save(Turn *turn, RecordState state, bytea *result);
extern void once_end(Turn *turn);
extern void once_check_role(const Record *record);
extern Answer once_run(const Call *call, const Effect *effect);

#endif /* IDEMKEY_ONCE_H */
