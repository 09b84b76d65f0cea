/*
 * outbox.c
 *		The requests of enqueued effects, and the order in which they fall due.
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
#include "access/stratnum.h"
#include "access/table.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/outbox.h"
#include "ledger/row.h"

/* A scan of the due rows that have one value of in_doubt, oldest first */
typedef struct DueRows
{
	SysScanDesc scan;
	HeapTuple next; /* NULL at the end */
} DueRows;

struct OutboxScan
{
	Relation outbox;
	Relation index;
	DueRows certain;
	DueRows doubtful; /* zeroed if these rows are not wanted */
};

static OutboxEntry
entry_from_tuple(Relation outbox, HeapTuple tuple)
{
	Datum values[OUTBOX_COLUMNS];
	bool nulls[OUTBOX_COLUMNS];

	heap_deform_tuple(heap_copytuple(tuple), RelationGetDescr(outbox), values,
					  nulls);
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

/*
 * Read a key's row into *entry, and return false if it has none.  The caller
 * must be entitled to change the key's record.
 */
bool
outbox_find(const RecordId *id, OutboxEntry *entry)
{
	Relation outbox;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!own_table_exists(TABLE_OUTBOX))
		return false;

	outbox = own_table_open(TABLE_OUTBOX, AccessShareLock);
	scan = record_id_scan(outbox, OUTBOX_SCOPE, OUTBOX_KEY, id, SnapshotSelf);
	tuple = systable_getnext(scan);
	if (tuple != NULL)
		*entry = entry_from_tuple(outbox, tuple);
	systable_endscan(scan);
	table_close(outbox, NoLock);
	return tuple != NULL;
}

/* Insert the row, or update it if *entry came from outbox_find(). */
void
outbox_write(OutboxEntry *entry)
{
	Datum values[OUTBOX_COLUMNS] = {
		[OUTBOX_DUE_AT] = TimestampTzGetDatum(entry->due_at),
		[OUTBOX_IN_DOUBT] = BoolGetDatum(entry->in_doubt),
		[OUTBOX_KEY] = PointerGetDatum(entry->id.key),
		[OUTBOX_SCOPE] = PointerGetDatum(entry->id.scope),
		[OUTBOX_OPERATION] = CStringGetTextDatum(entry->operation),
		[OUTBOX_REQUEST] = PointerGetDatum(entry->request),
	};

	row_put(TABLE_OUTBOX, &entry->tid, values, NULL);
}

void
outbox_delete(const RecordId *id)
{
	OutboxEntry entry;

	if (outbox_find(id, &entry))
		row_delete(TABLE_OUTBOX, &entry.tid);
}

/* Whatever the index scan allocates must last as long as the scan does. */
static void
fetch_next(DueRows *rows)
{
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(rows->scan));

	rows->next = systable_getnext_ordered(rows->scan, ForwardScanDirection);
	MemoryContextSwitchTo(caller);
}

/*
 * We scan with SnapshotSelf because it takes no predicate locks, which would
 * make serializable workers fail for meeting each other.
 */
static DueRows
begin_due_rows(const OutboxScan *scan, const char *operation, bool in_doubt,
			   TimestampTz now)
{
	ScanKeyData keys[3];
	DueRows rows;

	ScanKeyInit(&keys[0], OUTBOX_OPERATION + 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(operation));
	ScanKeyInit(&keys[1], OUTBOX_IN_DOUBT + 1, BTEqualStrategyNumber, F_BOOLEQ,
				BoolGetDatum(in_doubt));
	ScanKeyInit(&keys[2], OUTBOX_DUE_AT + 1, BTLessEqualStrategyNumber,
				F_TIMESTAMPTZ_LE, TimestampTzGetDatum(now));
	rows.scan = systable_beginscan_ordered(scan->outbox, scan->index,
										   SnapshotSelf, lengthof(keys), keys);
	fetch_next(&rows);
	return rows;
}

/*
 * Begin a scan of an operation's rows that are due at "now", oldest first.
 * Rows that are in doubt have their own range of the index, so that a scan
 * without them does not slow down however many await an operator.
 */
OutboxScan *
outbox_begin_scan(const char *operation, TimestampTz now, bool with_doubtful)
{
	OutboxScan *scan = palloc0(sizeof(OutboxScan));
	Oid index;

	scan->outbox = own_table_open(TABLE_OUTBOX, RowExclusiveLock);
	index = get_relname_relid("outbox_due", RelationGetNamespace(scan->outbox));
	if (!list_member_oid(RelationGetIndexList(scan->outbox), index))
		own_table_refuse(scan->outbox, "has no index \"outbox_due\"");
	scan->index = index_open(index, AccessShareLock);

	scan->certain = begin_due_rows(scan, operation, false, now);
	if (with_doubtful)
		scan->doubtful = begin_due_rows(scan, operation, true, now);
	return scan;
}

/* Return when the next row fell due, or DT_NOEND if there are no more. */
static TimestampTz
next_due_at(const OutboxScan *scan, const DueRows *rows)
{
	bool isnull;

	if (rows->next == NULL)
		return DT_NOEND;
	return DatumGetTimestampTz(heap_getattr(rows->next, OUTBOX_DUE_AT + 1,
											RelationGetDescr(scan->outbox),
											&isnull));
}

/*
 * Read the next row into *entry, or return false at the end.  No lock keeps the
 * row current, so it only says which key is worth a turn.
 */
bool
outbox_next(OutboxScan *scan, OutboxEntry *entry)
{
	DueRows *rows = &scan->certain;

	if (next_due_at(scan, &scan->doubtful) < next_due_at(scan, rows))
		rows = &scan->doubtful;
	if (rows->next == NULL)
		return false;
	*entry = entry_from_tuple(scan->outbox, rows->next);
	fetch_next(rows);
	return true;
}

void
outbox_end_scan(OutboxScan *scan)
{
	systable_endscan_ordered(scan->certain.scan);
	if (scan->doubtful.scan != NULL)
		systable_endscan_ordered(scan->doubtful.scan);
	index_close(scan->index, NoLock);
	table_close(scan->outbox, NoLock);
}
