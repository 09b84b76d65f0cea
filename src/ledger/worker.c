/*
 * worker.c
 *		Purging every database in the background.
 *
 * A process can connect to only one database.  So a launcher, which connects to
 * none, starts a worker for each database in turn.  A worker makes one pass and
 * exits.  It exits early if another session needs an exclusive lock on the
 * database or on the extension.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/purge.h"
#include "ledger/table.h"
#include "ledger/worker.h"

PGDLLEXPORT void idemkey_launcher_main(Datum argument);
PGDLLEXPORT void idemkey_worker_main(Datum database);

#define RESTART_SECONDS 10

/* pg_database.datconnlimit after a DROP DATABASE that did not finish */
#define HALF_DROPPED (-2)

int idemkey_purge_interval;

/*
 * Describe the launcher or a worker.  Neither starts on a standby until the
 * standby is promoted.
 */
static BackgroundWorker
describe_process(const char *name, const char *function)
{
	BackgroundWorker process = {
		.bgw_flags =
			BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "idemkey"};

	strlcpy(process.bgw_name, name, sizeof(process.bgw_name));
	strlcpy(process.bgw_type, name, sizeof(process.bgw_type));
	strlcpy(process.bgw_function_name, function,
			sizeof(process.bgw_function_name));
	return process;
}

void
worker_preload(void)
{
	BackgroundWorker launcher =
		describe_process("idemkey launcher", "idemkey_launcher_main");

	launcher.bgw_restart_time = RESTART_SECONDS;
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

static void
connect_to(Oid database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_USERSET, PGC_S_OVERRIDE);

	/*
	 * Triggers on our tables run as a superuser here, so do not use a
	 * search_path that the database's owner could have set.
	 */
	SetConfigOption("search_path", "", PGC_USERSET, PGC_S_OVERRIDE);
}

/*
 * Try to lock a catalog object without waiting.  The lock is held until the
 * batch commits.
 */
static bool
try_lock_object(Oid database, Oid catalog, Oid object)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, database, catalog, object, 0);
	if (LockAcquire(&tag, RowExclusiveLock, false, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return true;
}

/*
 * Lock the database and the extension for one batch.  Returns false if either
 * is in use by DDL, or if the extension is not installed.  Under pg_tle, the
 * extension of our name is the portable edition, which has other tables.
 *
 * Commands such as DROP DATABASE lock the database and then give other sessions
 * five seconds to leave, so we must exit when we see that lock.  DROP and ALTER
 * EXTENSION lock the extension before its tables; by locking in the same order
 * we cannot deadlock with them.
 */
static bool
may_purge(void)
{
	Oid extension = get_extension_oid("idemkey", true);

	return OidIsValid(extension) &&
		   try_lock_object(InvalidOid, DatabaseRelationId, MyDatabaseId) &&
		   try_lock_object(MyDatabaseId, ExtensionRelationId, extension) &&
		   get_extension_oid("idemkey", true) == extension &&
		   !OidIsValid(own_function("portable_version", 0, NULL));
}

void
idemkey_worker_main(Datum database)
{
	Purge purge = {.may_commit = true};
	bool more;

	connect_to(DatumGetObjectId(database));
	pgstat_report_activity(STATE_RUNNING, "CALL idemkey.purge()");
	do
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		more = may_purge() && purge_batch(&purge);
		CommitTransactionCommand();

		/* Report our deletions, so that autovacuum knows of them. */
		pgstat_report_stat(!more);
	} while (more);

	ereport(DEBUG1,
			errmsg("idemkey made %lld tombstones and removed %lld records",
				   (long long) purge.buried, (long long) purge.removed));
}

/*
 * List the databases to purge.  Templates are skipped: they take no writes, and
 * cannot be copied while we are connected.
 */
static List *
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database row = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(caller);

		if (row->datallowconn && !row->datistemplate &&
			row->datconnlimit != HALF_DROPPED)
			databases = lappend_oid(databases, row->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

/* Run a worker and wait for it.  Returns false if no worker slot is free. */
static bool
run_worker(Oid database)
{
	BackgroundWorker worker =
		describe_process("idemkey purge", "idemkey_worker_main");
	BackgroundWorkerHandle *handle;

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	worker.bgw_notify_pid = MyProcPid;
	if (!RegisterDynamicBackgroundWorker(&worker, &handle))
		return false;
	(void) WaitForBackgroundWorkerShutdown(handle);
	pfree(handle);
	return true;
}

static void
purge_databases(void)
{
	List *databases = list_databases();
	ListCell *cell;

	foreach (cell, databases)
	{
		if (!run_worker(lfirst_oid(cell)))
		{
			ereport(
				WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("idemkey could not start a worker to purge its records"),
				errhint("Raise max_worker_processes."));
			break;
		}
	}
	list_free(databases);
}

/*
 * Sleep for idemkey.purge_interval, honouring a new value if the configuration
 * is reloaded meanwhile.  While it is zero, sleep indefinitely.
 */
static void
rest(void)
{
	TimestampTz start = GetCurrentTimestamp();

	for (;;)
	{
		long left;

		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		left = TimestampDifferenceMilliseconds(
			GetCurrentTimestamp(),
			TimestampTzPlusMilliseconds(start, idemkey_purge_interval));
		if (idemkey_purge_interval > 0 && left == 0)
			return;

		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH |
							 (left > 0 ? WL_TIMEOUT : 0),
						 left, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
}

void
idemkey_launcher_main(Datum argument)
{
	connect_to(InvalidOid);
	for (;;)
	{
		if (idemkey_purge_interval > 0)
			purge_databases();
		rest();
	}
}
