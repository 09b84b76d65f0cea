/*
 * progress.h
 *		How far an effect outside the database has come.
 */
#ifndef IDEMKEY_PROGRESS_H
#define IDEMKEY_PROGRESS_H

#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "ledger/record.h"

typedef struct Progress
{
	int attempt;   /* the current one, or the last */
	int failures;  /* attempts that ended in fail() */
	bool failed;   /* this attempt is one of them */
	bool resolved; /* resolve() has spoken of this attempt */

	/*
	 * When its lease lapses, its retry is due, or it came to need an operator.
	 * DT_NOEND once it is settled.
	 */
	TimestampTz deadline;

	pg_uuid_t downstream_key; /* of this attempt */
	Jsonb *context;			  /* these two may be toasted, or NULL */
	Jsonb *last_error;

	ItemPointerData tid; /* invalid until it has been written */
} Progress;

extern bool progress_find(const RecordId *id, Snapshot snapshot,
						  Progress *progress);
extern void progress_write(const RecordId *id, Progress *progress);
extern void progress_delete(const RecordId *id);

#endif /* IDEMKEY_PROGRESS_H */
