/*
 * purge.c
 *		Turning old records into tombstones, and removing old tombstones.
 *
 * A pass reads the whole ledger.  An index on the expiry time would avoid that,
 * but every keyed write would pay to maintain the index.
 *
 * Purge never waits for a key: a record that is in use is left for the next
 * pass.  Nor does a retry wait for purge, since the old version of a record can
 * be replayed until purge commits.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/lock.h"
#include "ledger/policy.h"
#include "ledger/progress.h"
#include "ledger/purge.h"
#include "ledger/restore.h"
#include "ledger/table.h"

PG_FUNCTION_INFO_V1(idemkey_purge);

/* Each batch covers a megabyte of the ledger, or about 6,000 records. */
#define BATCH_BLOCKS ((BlockNumber) (1024 * 1024 / BLCKSZ))

/*
 * Turn an expired record into a tombstone, or delete it.  The tombstone period
 * is counted from the record's expiry, so if purge runs late enough it deletes
 * the record without ever making a tombstone.  The caller holds the key lock.
 */
static void
retire(Purge *purge, Record *record)
{
	TimestampTz until = record->expires_at;

	if (record_has_result(record))
		until = time_after(until, &policy_for(record->operation)->tombstone);

	if (until > purge->began)
	{
		record_bury(record, until);
		purge->buried++;
	}
	else
	{
		record_delete(record);
		purge->removed++;
	}
}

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
 * Call this after taking the batch's snapshot.  Then any restore that loaded a
 * record visible to that snapshot is either detected here or has loaded the
 * policies too.
 */
static bool
policies_are_loaded(Purge *purge)
{
	if (!purge->batch_checked)
	{
		char *sign = restore_in_progress();

		if (sign != NULL)
			ereport(MyBackendType == B_BG_WORKER ? DEBUG1 : WARNING,
					errmsg("idemkey is not purging, because %s", sign));
		purge->stopped = sign != NULL;
		purge->batch_checked = true;
		AcceptInvalidationMessages();
	}
	return !purge->stopped;
}

/*
 * Is the record invisible to the batch's snapshot?  If so we skip it, because
 * the batch's check for a restore covers only the records that the snapshot
 * sees.
 */
static bool
is_newer_than_batch(const Record *record)
{
	return !TransactionIdIsCurrentTransactionId(record->xmin) &&
		   XidInMVCCSnapshot(record->xmin, GetActiveSnapshot());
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

/* Purge the scan's current row if it has expired and is not in use. */
static void
retire_if_due(Purge *purge, TableScanDesc scan, TupleTableSlot *slot)
{
	bool isnull;
	Datum expiry = slot_getattr(slot, LEDGER_EXPIRES_AT + 1, &isnull);
	Record record;
	LOCKTAG lock;

	if (DatumGetTimestampTz(expiry) > purge->began)
		return;

	record = record_from_tuple(scan->rs_rd,
							   ExecFetchSlotHeapTuple(slot, false, NULL));
	if (!record_is_finished(&record) || is_newer_than_batch(&record) ||
		!policies_are_loaded(purge))
		return;

	lock = lock_for_key(&record.id);
	if (lock_try(&lock) != LOCK_TAKEN)
		return;
	if (is_at_rest(scan, slot) && is_whole(&record))
		retire(purge, &record);
	lock_release(&lock);
}

/*
 * Purge "count" blocks of the ledger, starting at purge->next.  We scan with a
 * dirty snapshot because it takes no predicate locks, which could make a
 * serializable writer fail.
 */
static void
purge_blocks(Purge *purge, Relation ledger, BlockNumber count)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey purge", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *slot = table_slot_create(ledger, NULL);
	SnapshotData dirty;
	TableScanDesc scan;

	InitDirtySnapshot(dirty);
	scan = table_beginscan_strat(ledger, &dirty, 0, NULL, true, false);
	heap_setscanlimits(scan, purge->next, count);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		retire_if_due(purge, scan, slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	MemoryContextDelete(scratch);
}

/*
 * Purge the next batch of blocks, and return true if the pass has more to do.
 * Callers normally commit between batches.
 */
bool
purge_batch(Purge *purge)
{
	Relation ledger = own_table_open(TABLE_LEDGER, RowExclusiveLock);
	BlockNumber blocks = RelationGetNumberOfBlocks(ledger);

	if (purge->began == 0)
		*purge = (Purge){.began = GetCurrentTimestamp(), .end = blocks};

	/* Between batches, vacuum may have shortened the table. */
	purge->end = Min(purge->end, blocks);
	if (purge->next < purge->end)
	{
		BlockNumber count = Min(BATCH_BLOCKS, purge->end - purge->next);

		PushActiveSnapshot(GetTransactionSnapshot());
		purge->batch_checked = false;
		purge_blocks(purge, ledger, count);
		PopActiveSnapshot();
		purge->next += count;
	}
	table_close(ledger, NoLock);
	return purge->next < purge->end && !purge->stopped;
}

/*
 * The procedure purge(): make one pass over the ledger, committing after each
 * batch.  Where a procedure cannot commit, as in a transaction block, the whole
 * pass runs in the caller's transaction.
 */
Datum
idemkey_purge(PG_FUNCTION_ARGS)
{
	bool may_commit =
		fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
		!castNode(CallContext, fcinfo->context)->atomic && !IsSubTransaction();
	Purge purge = {0};

	PreventCommandIfReadOnly("idemkey.purge()");
	SPI_connect_ext(may_commit ? SPI_OPT_NONATOMIC : 0);
	while (purge_batch(&purge))
	{
		if (may_commit)
		{
			SPI_commit();
			SPI_start_transaction();
		}
	}
	SPI_finish();
	PG_RETURN_VOID();
}
