/*
 * purge.c
 *		A pass of purge, which turns old records into tombstones and removes old
 *		tombstones.
 *
 * A pass reads the extents for which the schedule has a reminder that is due.
 * If the schedule is incomplete, the pass then sweeps the whole ledger, and so
 * completes it.  The work is done in batches of a few extents.  A batch that
 * defers records (see retire.c) leaves the pass where it was, so that the next
 * batch has the same extents.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "ledger/purge.h"
#include "ledger/retire.h"
#include "ledger/schedule.h"
#include "ledger/table.h"

PG_FUNCTION_INFO_V1(idemkey_purge);

/* A megabyte of the ledger, or about 6,000 records */
#define BATCH_EXTENTS 8

/* How long we wait to prune what a batch has replaced, in naps of 1 ms */
#define MAX_NAPS 100

static void
begin_pass(Purge *purge, Relation ledger)
{
	const char *version = schedule_ledger_version(ledger);

	purge->began = GetCurrentTimestamp();
	purge->has_reminders = own_table_exists(TABLE_SCHEDULE);
	purge->reached = DT_NOBEGIN;
	if (version == NULL || !schedule_is_complete(version))
		purge->end = Max(RelationGetNumberOfBlocks(ledger), 1);
	if (version != NULL)
		strlcpy(purge->version, version, sizeof(purge->version));
}

/*
 * Purge some extents, given as an OID list of their first blocks.  Returns true
 * if they are done, and have then been given their next reminders.
 */
static bool
purge_extents(Purge *purge, PurgeBatch *batch, const List *extents)
{
	int count = list_length(extents);
	TimestampTz next[BATCH_EXTENTS];

	for (int i = 0; i < count; i++)
		next[i] = retire_extent(batch, list_nth_oid(extents, i));
	if (batch->deferred || batch->stopped)
		return false;

	/* With no version every pass sweeps, and needs no reminders. */
	for (int i = 0; purge->version[0] != '\0' && i < count; i++)
		schedule_note(list_nth_oid(extents, i), next[i]);
	return true;
}

static void
follow_schedule(Purge *purge, PurgeBatch *batch)
{
	List *extents;
	List *reminders = schedule_find_due(purge->reached, purge->began,
										BATCH_EXTENTS, &extents);

	purge->has_reminders = reminders != NIL;
	if (reminders != NIL && purge_extents(purge, batch, extents))
	{
		schedule_remove(reminders);
		purge->reached = ((Reminder *) llast(reminders))->due_at;
	}
	list_free_deep(reminders);
}

static void
sweep(Purge *purge, PurgeBatch *batch)
{
	BlockNumber next = purge->next;
	List *extents = NIL;

	for (; next < purge->end && list_length(extents) < BATCH_EXTENTS;
		 next += EXTENT_BLOCKS)
		extents = lappend_oid(extents, next);
	if (!purge_extents(purge, batch, extents))
		return;
	purge->next = next;
	if (next >= purge->end && purge->version[0] != '\0')
		schedule_mark_complete(purge->version);
}

/* Can the versions that the last deferring batch replaced be pruned? */
static bool
can_prune(const Purge *purge, Relation ledger)
{
	return !TransactionIdIsValid(purge->deferring_xid) ||
		   TransactionIdPrecedes(purge->deferring_xid,
								 GetOldestNonRemovableTransactionId(ledger));
}

static void
nap(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 1, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static void
run_batch(Purge *purge, PurgeBatch *batch)
{
	PushActiveSnapshot(GetTransactionSnapshot());
	if (purge->has_reminders)
		follow_schedule(purge, batch);
	else if (purge->next < purge->end)
		sweep(purge, batch);
	PopActiveSnapshot();

	purge->buried += batch->buried;
	purge->removed += batch->removed;
	purge->naps_left = batch->deferred ? MAX_NAPS : 0;
	if (batch->deferred)
		purge->deferring_xid = GetTopTransactionId();
}

/*
 * Purge the next batch, and return true if the pass has more to do.
 *
 * Deferred records need the transactions that overlapped the last batch to end.
 * We wait briefly for that, returning between naps so that our own transaction
 * ends too.  While an older snapshot remains after that, we defer nothing.
 */
bool
purge_batch(Purge *purge)
{
	PurgeBatch batch = {own_table_open(TABLE_LEDGER, RowExclusiveLock)};

	if (purge->began == 0)
		begin_pass(purge, batch.ledger);
	batch.cutoff = purge->began;
	batch.may_defer = purge->may_commit && can_prune(purge, batch.ledger);

	if (!batch.may_defer && purge->naps_left-- > 0)
		nap();
	else
		run_batch(purge, &batch);
	table_close(batch.ledger, NoLock);
	return !batch.stopped && (purge->has_reminders || purge->next < purge->end);
}

/*
 * The procedure purge(): make one pass over the ledger, committing after each
 * batch.  Where a procedure cannot commit, as in a transaction block, the whole
 * pass runs in the caller's transaction.
 */
Datum
idemkey_purge(PG_FUNCTION_ARGS)
{
	Purge purge = {.may_commit =
					   fcinfo->context != NULL &&
					   IsA(fcinfo->context, CallContext) &&
					   !castNode(CallContext, fcinfo->context)->atomic &&
					   !IsSubTransaction()};

	PreventCommandIfReadOnly("idemkey.purge()");
	SPI_connect_ext(purge.may_commit ? SPI_OPT_NONATOMIC : 0);
	while (purge_batch(&purge))
	{
		if (purge.may_commit)
		{
			SPI_commit();
			SPI_start_transaction();
		}
	}
	SPI_finish();
	PG_RETURN_VOID();
}
