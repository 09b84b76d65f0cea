/*
 * lock.h
 *		Short-lived locks on keys and on shapes (shared lists of column names).
 */
#ifndef IDEMKEY_LOCK_H
#define IDEMKEY_LOCK_H

#include "storage/lock.h"

#include "ledger/record.h"

typedef enum LockOutcome
{
	LOCK_TAKEN,
	LOCK_BUSY,	   /* another backend holds it */
	LOCK_REENTERED /* a call further up this backend's stack holds it */
} LockOutcome;

extern LOCKTAG lock_for_key(const RecordId *id);
extern LOCKTAG lock_for_shape(int64 id);
extern LockOutcome lock_try(const LOCKTAG *lock);
extern void lock_wait(const LOCKTAG *lock);
extern void lock_release(const LOCKTAG *lock);

#endif /* IDEMKEY_LOCK_H */
