/*
 * progress.h
 *		The attempts and lease of an effect outside the database.
 */
#ifndef IDEMKEY_PROGRESS_H
#define IDEMKEY_PROGRESS_H

#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "ledger/record.h"

/* A row of idemkey.progress, without its scope and key */
typedef struct Progress
{
	int attempt;   /* number of the latest attempt; 0 while queued */
	int failures;  /* how many attempts are known to have done nothing */
	bool failed;   /* did the latest attempt end in fail()? */
	bool resolved; /* was resolve() called for the latest attempt? */

	/*
	 * Depending on the effect's state: when its lease lapses, when its next
	 * attempt is due, or when it began to need an operator.  DT_NOEND once the
	 * outcome is final.
	 */
	TimestampTz deadline;

	/* DT_NOBEGIN while queued, or if a version before 0.3.0 made that attempt
	 */
	TimestampTz first_attempt_at;

	pg_uuid_t downstream_key; /* the idempotency key to send to the provider */
	Jsonb *context;			  /* from start(); may be toasted or NULL */
	Jsonb *last_error;		  /* from fail() or abandon(); likewise */

	ItemPointerData tid; /* the row this was read from; invalid if new */
} Progress;

extern bool progress_find(const RecordId *id, Snapshot snapshot,
						  Progress *progress);
extern void progress_write(const RecordId *id, Progress *progress);
extern void progress_delete(const RecordId *id);

#endif /* IDEMKEY_PROGRESS_H */
