/*
 * durable.c
 *		Making a replay as durable as a first write.
 *
 * A commit can be visible before it is safe: it was asynchronous, or its
 * session was cancelled or killed while it waited for a standby.  A replay only
 * reads, so its own commit would wait for nothing, and would vouch for a write
 * that a crash or a failover can still lose.
 *
 * So a transaction that relied on such a record commits as a writer.  Its
 * commit record follows the first one in the WAL, and whatever its
 * synchronous_commit waits for covers both.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "utils/guc.h"

#include "ledger/durable.h"

/*
 * Whether this transaction has relied on others' commits, and the latest of
 * them that was asynchronous.  A savepoint's rollback resets neither, since the
 * client has seen the answer.
 */
static bool relied;
static XLogRecPtr relied_lsn;

static bool must_flush;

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

/* Somebody will act on this commit, so it must not be asynchronous. */
void
durable_flush_commit(void)
{
	must_flush = true;
}

/*
 * The server keeps the position of asynchronous commits only, so there is no
 * telling whether a standby has any other.
 */
static bool
may_be_lost(void)
{
	if (SyncRepRequested() && SyncRepStandbyNames[0] != '\0')
		return true;
	return synchronous_commit > SYNCHRONOUS_COMMIT_OFF &&
		   XLogNeedsFlush(relied_lsn);
}

/* RecordTransactionCommit() waits only given both an XID and earlier WAL. */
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

/* This late, no SET or function's exit can put the setting back too soon. */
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

/* PREPARE TRANSACTION needs no help: it always flushes and waits. */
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
