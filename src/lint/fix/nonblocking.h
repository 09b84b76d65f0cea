/*
 * nonblocking.h
 *		What to write instead of a statement that blocks.
 */
#ifndef IDEMKEY_FIX_NONBLOCKING_H
#define IDEMKEY_FIX_NONBLOCKING_H

#include "lint/report/detector.h"

extern const char *blocking_fix(const Deploy *deploy, const Work *work);
extern const char *held_lock_fix(const Deploy *deploy, const Work *work,
								 const TableLock *lock);

#endif /* IDEMKEY_FIX_NONBLOCKING_H */
