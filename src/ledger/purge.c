/*
 * purge.c
 *		Turning old records into tombstones, and removing old tombstones.
 *
 * A pass reads the whole ledger.  An index on the expiry time would spare it
 * that, but every write would pay for the index.
 *
 * Purge waits for nobody: what is in use is left for the next pass.  Nor does
 * a retry wait for its transaction, since until that commits the old version of
 * a record is there to be replayed.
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

/* A transaction covers a megabyte of the ledger, or about 6,000 records. */
#define BATCH_BLOCKS ((BlockNumber) (1024 * 1024 / BLCKSZ))

/* A tombstone is counted from the expiry, so a late purge may skip it. */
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
 * Is the row that a dirty scan is on committed, with nobody changing it?  Under
 * the key lock, that proves as much as a probe would.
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
 * May we act on the policies as they are?  Ask after the batch's snapshot was
 * taken.  Then a restore that loaded a record which that snapshot sees is
 * either noticed here, or has loaded the policies too.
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

static bool
is_newer_than_batch(const Record *record)
{
	return !TransactionIdIsCurrentTransactionId(record->xmin) &&
		   XidInMVCCSnapshot(record->xmin, GetActiveSnapshot());
}

/* An effect's progress row may arrive after its record, and must go with it. */
static bool
is_whole(const Record *record)
{
	Progress progress;

	return !record_is_outside(record) ||
		   progress_find(&record->id, SnapshotSelf, &progress);
}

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

/* A dirty snapshot takes no predicate locks, which could abort a writer. */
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

/* Do one transaction's share of a pass, and say whether more remains. */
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

/* Where it cannot commit, as in a transaction block, it works without. */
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
