/*
 * blocking_fix.h
 *		What to write instead of a statement that blocks.
 */
#ifndef IDEMKEY_BLOCKING_FIX_H
#define IDEMKEY_BLOCKING_FIX_H

#include "lint/rules/rule.h"

extern const char *blocking_fix(const Review *review, const Work *work);
extern const char *held_lock_fix(const Step *step, const Work *work,
								 const TableLock *lock);

#endif /* IDEMKEY_BLOCKING_FIX_H */
