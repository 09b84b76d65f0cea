/*
 * lock.c
 *		Short-lived locks on keys and on shapes (shared lists of column names).
 *
 * These are heavyweight locks, so a wait honours lock_timeout, takes part in
 * deadlock detection and shows in pg_locks, and an error releases them.  They
 * are held for one call, not until commit, so they never fill the lock table.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "ledger/lock.h"

/*
 * Our advisory lock spaces, shown as pg_locks.objsubid.  The pg_advisory_lock()
 * functions use only 1 and 2, so an application's locks cannot collide with
 * ours.
 */
#define LOCK_SPACE_KEY 0x494b
#define LOCK_SPACE_SHAPE 0x4953

static LOCKTAG
make_tag(uint16 space, uint64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (id >> 32), (uint32) id,
						 space);
	return tag;
}

static uint64
hash_varlena(const struct varlena *value, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) VARDATA_ANY(value),
							   (int) VARSIZE_ANY_EXHDR(value), seed);
}

/*
 * Return the lock tag for a scope and key.  The tag is a hash, but a collision
 * only makes calls for two different keys wait for each other.
 */
LOCKTAG
lock_for_key(const RecordId *id)
{
	return make_tag(LOCK_SPACE_KEY,
					hash_varlena(id->key, hash_varlena(id->scope, 0)));
}

LOCKTAG
lock_for_shape(int64 id)
{
	return make_tag(LOCK_SPACE_SHAPE, id);
}

/*
 * Try to take the lock without waiting.  The caller must release it if, and
 * only if, the result is LOCK_TAKEN.
 */
LockOutcome
lock_try(const LOCKTAG *lock)
{
	switch (LockAcquire(lock, ExclusiveLock, false, true))
	{
		case LOCKACQUIRE_OK:
			return LOCK_TAKEN;
		case LOCKACQUIRE_NOT_AVAIL:
			return LOCK_BUSY;
		default:
			lock_release(lock);
			return LOCK_REENTERED;
	}
}

void
lock_wait(const LOCKTAG *lock)
{
	(void) LockAcquire(lock, ExclusiveLock, false, false);
}

void
lock_release(const LOCKTAG *lock)
{
	LockRelease(lock, ExclusiveLock, false);
}
