/*
 * restore.c
 *		Telling whether the ledger may still be half restored.
 *
 * A restore or a first logical sync loads each table in a transaction of its
 * own, in any order.  Until the policies have arrived, purge would give records
 * the default tombstone in place of their own, so it has to wait.  restore.sql
 * has the signs by which it knows.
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

/* Is there a row that is committed, or is this transaction's own? */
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
 * Note that this database writes records of its own.  Concurrent first writes
 * each add a row, which does no harm.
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

/* Why a restore seems to be under way, or NULL if none does */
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
