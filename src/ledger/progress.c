/*
 * progress.c
 *		The attempts and lease of an effect outside the database.
 *
 * A row of idemkey.progress extends an effect's ledger record.  It is in a
 * separate table so that ordinary records do not carry its columns.  The row
 * changes only together with the record, so it needs no lock of its own:
 * whoever may change the record may change the row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/outbox.h"
#include "ledger/place.h"
#include "ledger/progress.h"
#include "ledger/row.h"

static Places places = {PROGRESS_SCOPE, PROGRESS_KEY};

static Progress
progress_from_tuple(Relation relation, HeapTuple tuple)
{
	Datum values[PROGRESS_COLUMNS];
	bool nulls[PROGRESS_COLUMNS] = {[PROGRESS_FIRST_ATTEMPT_AT] = true};

	heap_deform_tuple(tuple, RelationGetDescr(relation), values, nulls);
	return (Progress){
		.attempt = DatumGetInt32(values[PROGRESS_ATTEMPT]),
		.failures = DatumGetInt32(values[PROGRESS_FAILURES]),
		.failed = DatumGetBool(values[PROGRESS_FAILED]),
		.resolved = DatumGetBool(values[PROGRESS_RESOLVED]),
		.deadline = DatumGetTimestampTz(values[PROGRESS_DEADLINE]),
		.first_attempt_at =
			nulls[PROGRESS_FIRST_ATTEMPT_AT]
				? DT_NOBEGIN
				: DatumGetTimestampTz(values[PROGRESS_FIRST_ATTEMPT_AT]),
		.downstream_key = *DatumGetUUIDP(values[PROGRESS_DOWNSTREAM_KEY]),
		.context = (Jsonb *) DatumGetPointer(values[PROGRESS_CONTEXT]),
		.last_error = (Jsonb *) DatumGetPointer(values[PROGRESS_LAST_ERROR]),
		.tid = tuple->t_self,
	};
}

/* Read a key's row into *progress.  Returns false if the snapshot sees none. */
bool
progress_find(const RecordId *id, Snapshot snapshot, Progress *progress)
{
	Relation relation = own_table_open(TABLE_PROGRESS, AccessShareLock);
	HeapTuple tuple = place_find(&places, relation, id, snapshot);

	if (tuple != NULL)
		*progress = progress_from_tuple(relation, tuple);
	table_close(relation, NoLock);
	return tuple != NULL;
}

/* Insert the row, or update it if *progress came from progress_find(). */
void
progress_write(const RecordId *id, Progress *progress)
{
	Datum values[PROGRESS_COLUMNS] = {
		[PROGRESS_DEADLINE] = TimestampTzGetDatum(progress->deadline),
		[PROGRESS_ATTEMPT] = Int32GetDatum(progress->attempt),
		[PROGRESS_FAILURES] = Int32GetDatum(progress->failures),
		[PROGRESS_FAILED] = BoolGetDatum(progress->failed),
		[PROGRESS_RESOLVED] = BoolGetDatum(progress->resolved),
		[PROGRESS_DOWNSTREAM_KEY] = UUIDPGetDatum(&progress->downstream_key),
		[PROGRESS_KEY] = PointerGetDatum(id->key),
		[PROGRESS_SCOPE] = PointerGetDatum(id->scope),
		[PROGRESS_CONTEXT] = PointerGetDatum(progress->context),
		[PROGRESS_LAST_ERROR] = PointerGetDatum(progress->last_error),
		[PROGRESS_FIRST_ATTEMPT_AT] =
			TimestampTzGetDatum(progress->first_attempt_at),
	};
	bool nulls[PROGRESS_COLUMNS] = {
		[PROGRESS_CONTEXT] = progress->context == NULL,
		[PROGRESS_LAST_ERROR] = progress->last_error == NULL,
		[PROGRESS_FIRST_ATTEMPT_AT] = progress->first_attempt_at == DT_NOBEGIN,
	};

	place_note(&places, id,
			   row_put(TABLE_PROGRESS, &progress->tid, values, nulls));
}

/* Delete a key's row, and its row in the outbox, if it has them. */
void
progress_delete(const RecordId *id)
{
	Progress progress;

	if (progress_find(id, SnapshotSelf, &progress))
		row_delete(TABLE_PROGRESS, &progress.tid);
	outbox_delete(id);
}
