/*
 * restore.c
 *		Detecting that the ledger may be only partly restored.
 *
 * A restore, or the initial sync of a subscription, loads each table in its own
 * transaction and in any order.  Until the policies have been loaded, purge
 * would apply the default tombstone period in place of each operation's own, so
 * purge must wait.  The tests for a restore are in restore.sql.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/restore.h"
#include "ledger/row.h"

/*
 * Does the table have a row that is committed or was written by this
 * transaction?  Sets *committed to say which.
 */
static bool
has_row(OwnTable table, bool *committed)
{
	Relation relation = own_table_open(table, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(relation, InvalidOid, false, SnapshotSelf, 0, NULL);
	HeapTuple tuple = systable_getnext(scan);

	*committed = tuple != NULL && !TransactionIdIsCurrentTransactionId(
									  HeapTupleHeaderGetXmin(tuple->t_data));
	systable_endscan(scan);
	table_close(relation, NoLock);
	return tuple != NULL;
}

/*
 * Record in the table first_write that this database has made a keyed write of
 * its own, which shows that its ledger is not merely being restored.
 * Concurrent first writes each add a row, which does no harm.
 */
void
restore_note_write(void)
{
	static uint64 noted_in;
	uint64 generation = own_tables_generation();
	bool committed = true;

	if (noted_in == generation)
		return;
	if (own_table_exists(TABLE_FIRST_WRITE) &&
		!has_row(TABLE_FIRST_WRITE, &committed))
		row_put(TABLE_FIRST_WRITE, NULL,
				(Datum[]){TimestampTzGetDatum(GetCurrentTimestamp())}, NULL);
	if (committed)
		noted_in = generation;
}

/*
 * Return the reason to think that a restore is in progress, or NULL if there is
 * none.
 */
char *
restore_in_progress(void)
{
	Oid function = own_function("restore_sign", 0, NULL);
	char *sign;

	if (!OidIsValid(function))
		return NULL;
	pgstat_clear_snapshot();
	sign = TextDatumGetCString(OidFunctionCall0(function));
	return sign[0] != '\0' ? sign : NULL;
}
