/*
 * batches.h
 *		Running an UPDATE in batches, where that gives the same rows.
 */
#ifndef IDEMKEY_FIX_BATCHES_H
#define IDEMKEY_FIX_BATCHES_H

#include "lint/fix/fix.h"
#include "lint/report/detector.h"

extern const char *backfill_obstacle(const Model *model, const Script *script,
									 const Table *table);
extern void fix_batches(Fix *fix, const Table *table, const char *alias,
						const char *update, bool has_where);
extern const char *fix_unbatched(const Deploy *deploy, const Change *change);

#endif /* IDEMKEY_FIX_BATCHES_H */
