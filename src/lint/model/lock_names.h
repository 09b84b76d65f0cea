/*
 * lock_names.h
 *		Lock modes as SQL spells them.
 *
 * Lint predicts locks and a rehearsal observes them, in the same words.
 */
#ifndef IDEMKEY_MODEL_LOCK_NAMES_H
#define IDEMKEY_MODEL_LOCK_NAMES_H

#include "storage/lockdefs.h"

static inline const char *
lock_mode_name(LOCKMODE mode)
{
	static const char *const names[] = {
		[AccessShareLock] = "ACCESS SHARE",
		[RowShareLock] = "ROW SHARE",
		[RowExclusiveLock] = "ROW EXCLUSIVE",
		[ShareUpdateExclusiveLock] = "SHARE UPDATE EXCLUSIVE",
		[ShareLock] = "SHARE",
		[ShareRowExclusiveLock] = "SHARE ROW EXCLUSIVE",
		[ExclusiveLock] = "EXCLUSIVE",
		[AccessExclusiveLock] = "ACCESS EXCLUSIVE",
	};

	return names[mode];
}

#endif /* IDEMKEY_MODEL_LOCK_NAMES_H */
