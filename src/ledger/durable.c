/*
 * durable.c
 *		Making a replay as durable as a first write.
 *
 * A commit can be visible before it is durable: it was asynchronous, or its
 * session was cancelled or killed while waiting for a synchronous standby.  A
 * replay only reads, so its own commit would normally wait for nothing, and it
 * would confirm to the client a write that a crash or a failover can still
 * lose.
 *
 * So a transaction that has relied on such a record is made to commit like one
 * that wrote something.  Its commit record follows the original one in the WAL,
 * so the flush or replication that its synchronous_commit waits for covers
 * both.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "fmgr.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "utils/guc.h"

#include "ledger/durable.h"

PG_FUNCTION_INFO_V1(idemkey_await_standby);

/*
 * Whether this transaction has relied on another transaction's record, and the
 * highest commit LSN of any such transaction that committed asynchronously.
 * Rolling back to a savepoint resets neither, since the client has already seen
 * the answer.
 */
static bool relied;
static XLogRecPtr relied_lsn;

/* Has this transaction called durable_flush_commit()? */
static bool must_flush;

/*
 * Note that our answer to the client depends on a record that "writer" wrote,
 * so that our commit waits until the writer's commit is durable.
 */
void
durable_rely_on(TransactionId writer)
{
	XLogRecPtr lsn;

	if (TransactionIdIsCurrentTransactionId(writer))
		return;
	lsn = TransactionIdGetCommitLSN(writer);
	relied = true;
	relied_lsn = Max(relied_lsn, lsn);
}

/*
 * await_standby(): make this transaction's commit wait for the synchronous
 * standbys, and so for every earlier commit, although it has written nothing.
 */
Datum
idemkey_await_standby(PG_FUNCTION_ARGS)
{
	relied = true;
	PG_RETURN_VOID();
}

/*
 * Make this transaction commit synchronously even if synchronous_commit is off,
 * because the client will act outside the database once it commits.
 */
void
durable_flush_commit(void)
{
	must_flush = true;
}

/*
 * Could a commit that we relied on be less durable than our synchronous_commit
 * demands?  With synchronous replication we must assume so: the server tracks
 * the LSN of asynchronous commits only, so we cannot tell whether a standby has
 * received any other commit.
 */
static bool
may_be_lost(void)
{
	if (SyncRepRequested() && SyncRepStandbyNames[0] != '\0')
		return true;
	return synchronous_commit > SYNCHRONOUS_COMMIT_OFF &&
		   XLogNeedsFlush(relied_lsn);
}

/*
 * Make our commit flush WAL and wait for standbys.  RecordTransactionCommit()
 * does that only for a transaction that has an XID and has written WAL, so
 * assign an XID and, if necessary, write a no-op WAL record.
 */
static void
become_writer(void)
{
	(void) GetTopTransactionId();
	if (XactLastRecEnd == InvalidXLogRecPtr)
	{
		char nothing = 0;

		XLogBeginInsert();
		XLogRegisterData(&nothing, sizeof(nothing));
		(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	}
}

/*
 * Act on durable_flush_commit() and durable_rely_on().  We change
 * synchronous_commit only at this late point, so that neither a SET nor the
 * exit from a function with a SET clause can change it back before the commit.
 */
static void
before_commit(void)
{
	if (must_flush && synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		(void) set_config_option("synchronous_commit", "on", PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
								 false);
	if (relied && may_be_lost())
		become_writer();
}

/*
 * Transaction callback.  PREPARE TRANSACTION needs nothing from us, since it
 * always flushes WAL and waits for standbys.
 */
static void
durable_at_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		before_commit();
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
			 event == XACT_EVENT_PREPARE)
	{
		must_flush = false;
		relied = false;
		relied_lsn = InvalidXLogRecPtr;
	}
}

void
durable_init(void)
{
	RegisterXactCallback(durable_at_transaction, NULL);
}
