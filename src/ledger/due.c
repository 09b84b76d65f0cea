/*
 * due.c
 *		Scanning the outbox for the rows that are due, oldest first.
 *
 * The index outbox_due has a range for each operation, writer and value of
 * in_doubt, and a scan merges the ranges that it wants.  So it does not slow
 * down however many effects await an operator, or are another role's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/stratnum.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/due.h"
#include "ledger/table.h"

/* The first columns of outbox_due.  That of 0.2.0 has no writer. */
#define INDEX_OPERATION 1
#define INDEX_WRITER 2

/* The due rows that have one writer and one value of in_doubt */
typedef struct Range
{
	const char *writer;
	SysScanDesc scan;
	HeapTuple next;		/* NULL at the end */
	TimestampTz due_at; /* of that row */
} Range;

struct DueScan
{
	Relation outbox;
	Relation index;
	List *ranges;
};

/* Whatever the index scan allocates must last as long as the scan does. */
static void
fetch_next(const DueScan *scan, Range *range)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(range));
	bool isnull;

	range->next = systable_getnext_ordered(range->scan, ForwardScanDirection);
	if (range->next != NULL)
		range->due_at = DatumGetTimestampTz(
			heap_getattr(range->next, OUTBOX_DUE_AT + 1,
						 RelationGetDescr(scan->outbox), &isnull));
	MemoryContextSwitchTo(caller);
}

/*
 * Begin scanning one range.  "writer" is NULL if the index has no such column.
 *
 * We use SnapshotSelf because it takes no predicate locks, which would make
 * serializable workers fail for meeting each other.
 */
static void
add_range(DueScan *scan, const DueFilter *filter, const char *writer,
		  bool in_doubt)
{
	Range *range = palloc(sizeof(Range));
	ScanKeyData keys[5];
	int count = 0;

	ScanKeyInit(&keys[count++], OUTBOX_OPERATION + 1, BTEqualStrategyNumber,
				F_TEXTEQ, CStringGetTextDatum(filter->operation));
	if (writer != NULL)
		ScanKeyInit(&keys[count++], OUTBOX_WRITER + 1, BTEqualStrategyNumber,
					F_TEXTEQ, CStringGetTextDatum(writer));
	ScanKeyInit(&keys[count++], OUTBOX_IN_DOUBT + 1, BTEqualStrategyNumber,
				F_BOOLEQ, BoolGetDatum(in_doubt));
	ScanKeyInit(&keys[count++], OUTBOX_DUE_AT + 1, BTGreaterEqualStrategyNumber,
				F_TIMESTAMPTZ_GE, TimestampTzGetDatum(filter->from));
	ScanKeyInit(&keys[count++], OUTBOX_DUE_AT + 1, BTLessEqualStrategyNumber,
				F_TIMESTAMPTZ_LE, TimestampTzGetDatum(filter->until));

	range->writer = writer != NULL ? writer : "";
	range->scan = systable_beginscan_ordered(scan->outbox, scan->index,
											 SnapshotSelf, count, keys);
	fetch_next(scan, range);
	scan->ranges = lappend(scan->ranges, range);
}

/*
 * Return the first of an operation's writers that sorts after "previous", which
 * is NULL at the start.  Returns NULL at the end.  We read only the index, and
 * even an entry that is marked dead counts: a search for a live one could be
 * long.
 */
static const char *
next_writer(const DueScan *scan, const char *operation, const char *previous)
{
	int count = previous != NULL ? 2 : 1;
	IndexScanDesc entries =
		index_beginscan(scan->outbox, scan->index, SnapshotAny, NULL, count, 0);
	const char *writer = NULL;
	ScanKeyData keys[2];
	bool isnull;

	ScanKeyInit(&keys[0], INDEX_OPERATION, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(operation));
	if (previous != NULL)
		ScanKeyInit(&keys[1], INDEX_WRITER, BTGreaterStrategyNumber, F_TEXT_GT,
					CStringGetTextDatum(previous));
	entries->xs_want_itup = true;
	entries->ignore_killed_tuples = false;
	index_rescan(entries, keys, count, NULL, 0);
	if (index_getnext_tid(entries, ForwardScanDirection) != NULL)
		writer = TextDatumGetCString(index_getattr(
			entries->xs_itup, INDEX_WRITER, entries->xs_itupdesc, &isnull));
	index_endscan(entries);
	return writer;
}

static void
add_writer(DueScan *scan, const DueFilter *filter, const char *writer)
{
	add_range(scan, filter, writer, false);
	if (filter->with_doubtful)
		add_range(scan, filter, writer, true);
}

/* Begin a scan of the outbox, which the caller keeps open. */
DueScan *
due_begin_scan(Relation outbox, const DueFilter *filter)
{
	Oid index = get_relname_relid("outbox_due", RelationGetNamespace(outbox));
	DueScan *scan = palloc(sizeof(DueScan));
	const char *writer = NULL;

	if (!list_member_oid(RelationGetIndexList(outbox), index))
		own_table_refuse(outbox, "has no index \"outbox_due\"");
	*scan = (DueScan){outbox, index_open(index, AccessShareLock)};

	if (scan->index->rd_index->indkey.values[INDEX_WRITER - 1] !=
		OUTBOX_WRITER + 1)
		add_writer(scan, filter, NULL);
	else
		while ((writer = next_writer(scan, filter->operation, writer)) != NULL)
			add_writer(scan, filter, writer);
	return scan;
}

/*
 * Read the next row into *entry, or return false at the end.  No lock keeps the
 * row current, so it only says which key is worth a turn.
 */
bool
due_next(DueScan *scan, OutboxEntry *entry)
{
	Range *oldest = NULL;

	foreach_ptr (Range, range, scan->ranges)
		if (range->next != NULL &&
			(oldest == NULL || range->due_at < oldest->due_at))
			oldest = range;
	if (oldest == NULL)
		return false;
	*entry = outbox_entry_from_scan(scan->outbox, oldest->next);
	fetch_next(scan, oldest);
	return true;
}

/* Leave one writer's rows out of the rest of the scan. */
void
due_skip_writer(DueScan *scan, const char *writer)
{
	foreach_ptr (Range, range, scan->ranges)
		if (strcmp(range->writer, writer) == 0)
			range->next = NULL;
}

void
due_end_scan(DueScan *scan)
{
	foreach_ptr (Range, range, scan->ranges)
		systable_endscan_ordered(range->scan);
	index_close(scan->index, NoLock);
}
