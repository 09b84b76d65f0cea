/*
 * outbox.c
 *		The requests of enqueued effects.
 *
 * An effect has a row in idemkey.outbox from enqueue() until it is settled.
 * Like a Progress row, this row changes only together with the effect's record.
 *
 * The rows could have been columns of idemkey.progress, but that table also
 * keeps settled effects.  Autovacuum visits a table less often the larger it
 * is, so dead index entries would pile up in front of the rows that are due.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/outbox.h"
#include "ledger/place.h"
#include "ledger/row.h"

static Places places = {OUTBOX_SCOPE, OUTBOX_KEY};

/*
 * Return a text that has all of a record's facts on which trust.c decides
 * whether a role may take the effect.  It is stored in the column "writer",
 * which is empty in a row that was restored from a version before 0.3.0.
 */
const char *
outbox_writer(const Record *record)
{
	if (record->shared_with[0] == '\0')
		return quote_identifier(record->role);
	return psprintf("%s %s %s", quote_identifier(record->role),
					record->in_shared_role ? "in" : "not in",
					quote_identifier(record->shared_with));
}

/* Build an OutboxEntry that points into the row. */
static OutboxEntry
entry_from_tuple(Relation outbox, HeapTuple tuple)
{
	Datum values[OUTBOX_COLUMNS];
	bool nulls[OUTBOX_COLUMNS];

	heap_deform_tuple(tuple, RelationGetDescr(outbox), values, nulls);
	return (OutboxEntry){
		.id = {DatumGetTextPP(values[OUTBOX_SCOPE]),
			   DatumGetKey(values[OUTBOX_KEY])},
		.operation = TextDatumGetCString(values[OUTBOX_OPERATION]),
		.request = (Jsonb *) DatumGetPointer(values[OUTBOX_REQUEST]),
		.due_at = DatumGetTimestampTz(values[OUTBOX_DUE_AT]),
		.in_doubt = DatumGetBool(values[OUTBOX_IN_DOUBT]),
		.tid = tuple->t_self,
	};
}

/* Copy a row that a scan has found, and that outbox_find() may read next. */
OutboxEntry
outbox_entry_from_scan(Relation outbox, HeapTuple tuple)
{
	OutboxEntry entry = entry_from_tuple(outbox, heap_copytuple(tuple));

	place_note(&places, &entry.id, entry.tid);
	return entry;
}

/*
 * Read a key's row into *entry, and return false if it has none.  The caller
 * must be entitled to change the key's record.
 */
bool
outbox_find(const RecordId *id, OutboxEntry *entry)
{
	Relation outbox;
	HeapTuple tuple;

	if (!own_table_exists(TABLE_OUTBOX))
		return false;

	outbox = own_table_open(TABLE_OUTBOX, AccessShareLock);
	tuple = place_find(&places, outbox, id, SnapshotSelf);
	if (tuple != NULL)
		*entry = entry_from_tuple(outbox, tuple);
	table_close(outbox, NoLock);
	return tuple != NULL;
}

/* Insert the row, or update it if *entry came from outbox_find(). */
void
outbox_write(OutboxEntry *entry, const Record *record)
{
	Datum values[OUTBOX_COLUMNS] = {
		[OUTBOX_DUE_AT] = TimestampTzGetDatum(entry->due_at),
		[OUTBOX_IN_DOUBT] = BoolGetDatum(entry->in_doubt),
		[OUTBOX_KEY] = PointerGetDatum(entry->id.key),
		[OUTBOX_SCOPE] = PointerGetDatum(entry->id.scope),
		[OUTBOX_OPERATION] = CStringGetTextDatum(entry->operation),
		[OUTBOX_REQUEST] = PointerGetDatum(entry->request),
		[OUTBOX_WRITER] = CStringGetTextDatum(outbox_writer(record)),
	};

	place_note(&places, &entry->id,
			   row_put(TABLE_OUTBOX, &entry->tid, values, NULL));
}

void
outbox_delete(const RecordId *id)
{
	OutboxEntry entry;

	if (outbox_find(id, &entry))
		row_delete(TABLE_OUTBOX, &entry.tid);
}
