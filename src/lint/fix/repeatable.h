/*
 * repeatable.h
 *		Fixes that make a statement safe to run twice.
 */
#ifndef IDEMKEY_FIX_REPEATABLE_H
#define IDEMKEY_FIX_REPEATABLE_H

#include "lint/report/detector.h"

extern const char *fix_repeated_write(const Deploy *deploy,
									  const Change *change);
extern const char *fix_index_build(const Deploy *deploy, const char *name);
extern const char *fix_unnamed(const Deploy *deploy, const Change *change);
extern const char *fix_name_conflict(const Deploy *deploy,
									 const Change *change);

#endif /* IDEMKEY_FIX_REPEATABLE_H */
