/*
 * retire.c
 *		Purging one extent of the ledger.
 *
 * Purge never waits for a key: a record that is in use is left for the next
 * pass.  Nor does a retry wait for purge, since the old version of a record can
 * be replayed until purge commits.
 *
 * A tombstone that fits on its record's page is a HOT update, which needs no
 * index entry and half the WAL.  But the ledger's pages are full.  So we move
 * only a few tombstones off a page, and defer the other records.  Once we have
 * committed, pruning frees the old versions, and more tombstones fit.  Each is
 * smaller than its record, so a page takes about six such rounds.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/lock.h"
#include "ledger/progress.h"
#include "ledger/restore.h"
#include "ledger/retire.h"
#include "ledger/schedule.h"
#include "ledger/table.h"

/* A round frees at least this much of a page before it defers a record. */
#define MIN_FREED_BYTES (BLCKSZ / 12)

typedef struct ExtentScan
{
	PurgeBatch *batch;
	TableScanDesc scan;
	TupleTableSlot *slot;
	BlockNumber block; /* of the current row */
	Size freed;		   /* by the records of that block that we have retired */
} ExtentScan;

/*
 * Recheck the scan's current row: is it committed, with no transaction updating
 * or deleting it?  The scan uses a dirty snapshot, so under the key lock this
 * is as reliable as record_probe().
 */
static bool
is_at_rest(TableScanDesc scan, TupleTableSlot *slot)
{
	Snapshot dirty = scan->rs_snapshot;

	return table_tuple_satisfies_snapshot(scan->rs_rd, slot, dirty) &&
		   !TransactionIdIsValid(dirty->xmin) &&
		   !TransactionIdIsValid(dirty->xmax);
}

/*
 * Is it safe to purge by the current policies?  Not while a restore is in
 * progress, since it may have loaded records but not yet their policies.  We
 * check once in each batch.
 *
 * The answer holds only for records that the batch's snapshot sees.  A restore
 * that loaded one of those is either detected here or has loaded the policies
 * too.
 */
static bool
policies_are_loaded(PurgeBatch *batch)
{
	if (!batch->checked)
	{
		char *sign = restore_in_progress();

		if (sign != NULL)
			ereport(MyBackendType == B_BG_WORKER ? DEBUG1 : WARNING,
					errmsg("idemkey is not purging, because %s", sign));
		batch->stopped = sign != NULL;
		batch->checked = true;
		AcceptInvalidationMessages();
	}
	return !batch->stopped;
}

/*
 * Return false for an effect's record that has no Progress row yet.  A restore
 * or a subscription may deliver that row later, and the two must be removed
 * together.
 */
static bool
is_whole(const Record *record)
{
	Progress progress;

	return !record_is_outside(record) ||
		   progress_find(&record->id, SnapshotSelf, &progress);
}

/* Would the current row's tombstone fit on the row's own page? */
static bool
has_room(const ExtentScan *extent, Size length, const Record *record)
{
	Buffer buffer = ((BufferHeapTupleTableSlot *) extent->slot)->buffer;
	Size room;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	room = PageGetHeapFreeSpace(BufferGetPage(buffer));
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return room >= MAXALIGN(length - VARSIZE_ANY(record->result) + VARHDRSZ);
}

/*
 * Turn the current row into a tombstone that lasts until the given time, or
 * delete it if that has passed.  The row may be a tombstone already, whose
 * policy has been lengthened.  Returns false if the record is in use.
 */
static bool
try_to_retire(ExtentScan *extent, Record *record, TimestampTz until)
{
	PurgeBatch *batch = extent->batch;
	LOCKTAG lock = lock_for_key(&record->id);
	bool is_free;

	if (lock_try(&lock) != LOCK_TAKEN)
		return false;
	is_free = is_at_rest(extent->scan, extent->slot) && is_whole(record);
	if (is_free && until > batch->cutoff)
	{
		record_bury(record, until);
		batch->buried++;
	}
	else if (is_free)
	{
		record_delete(record);
		batch->removed++;
	}
	lock_release(&lock);
	return is_free;
}

/*
 * Purge the scan's current row if it has expired and is not in use.  Returns
 * when purge must next look at it, or DT_NOEND if that is for record_write() to
 * say.
 */
static TimestampTz
retire_if_due(ExtentScan *extent)
{
	PurgeBatch *batch = extent->batch;
	bool isnull;
	TimestampTz expiry = DatumGetTimestampTz(
		slot_getattr(extent->slot, LEDGER_EXPIRES_AT + 1, &isnull));
	TimestampTz next_pass = batch->cutoff + 1;
	TimestampTz until;
	HeapTuple tuple;
	Record record;

	if (expiry > batch->cutoff)
		return expiry;
	tuple = ExecFetchSlotHeapTuple(extent->slot, false, NULL);
	record = record_from_tuple(batch->ledger, tuple);
	if (!record_is_finished(&record))
		return DT_NOEND;
	if (record_is_newer_than(&record, GetActiveSnapshot()) ||
		!policies_are_loaded(batch))
		return next_pass;

	if (extent->block != ItemPointerGetBlockNumber(&record.tid))
		extent->freed = 0;
	extent->block = ItemPointerGetBlockNumber(&record.tid);
	until = record_closed_until(&record);
	if (until > batch->cutoff && batch->may_defer &&
		extent->freed >= MIN_FREED_BYTES &&
		!has_room(extent, tuple->t_len, &record))
	{
		batch->deferred = true;
		return next_pass;
	}

	if (!try_to_retire(extent, &record, until))
		return next_pass;
	extent->freed += tuple->t_len;
	return DT_NOEND;
}

/* From PostgreSQL 17, a scan with a dirty snapshot does not prune pages. */
static void
prune_blocks(Relation ledger, BlockNumber first, BlockNumber count)
{
	for (BlockNumber block = first; block < first + count; block++)
	{
		Buffer buffer = ReadBuffer(ledger, block);

		heap_page_prune_opt(ledger, buffer);
		ReleaseBuffer(buffer);
	}
}

/*
 * Purge an extent, and return when purge must next read it, or DT_NOEND.  We
 * scan with a dirty snapshot, which shows uncommitted records too.  It also
 * takes no predicate locks, which could make a serializable writer fail.
 */
TimestampTz
retire_extent(PurgeBatch *batch, BlockNumber first_block)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(batch->ledger);
	ExtentScan extent = {batch};
	TimestampTz next = DT_NOEND;
	MemoryContext scratch;
	SnapshotData dirty;

	/* Vacuum may have shortened the table. */
	if (first_block >= blocks)
		return next;
	blocks = Min(EXTENT_BLOCKS, blocks - first_block);
	prune_blocks(batch->ledger, first_block, blocks);

	InitDirtySnapshot(dirty);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "idemkey purge",
									ALLOCSET_DEFAULT_SIZES);
	extent.slot = table_slot_create(batch->ledger, NULL);
	extent.scan =
		table_beginscan_strat(batch->ledger, &dirty, 0, NULL, false, false);
	heap_setscanlimits(extent.scan, first_block, blocks);
	while (
		table_scan_getnextslot(extent.scan, ForwardScanDirection, extent.slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		TimestampTz due = retire_if_due(&extent);

		next = Min(next, due);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	ExecDropSingleTupleTableSlot(extent.slot);
	table_endscan(extent.scan);
	MemoryContextDelete(scratch);
	return next;
}
