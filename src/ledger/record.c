/*
 * record.c
 *		The ledger: one record for each key that has been used.
 *
 * Locking rules, which src/once/README.md justifies:
 *
 * - To insert, update or delete a record, a caller must hold the key lock, and
 *   must have called record_probe() under that lock and found no other
 *   transaction changing the record.
 * - A probe that finds nothing proves that there is no record only if it was
 *   made under the key lock.  A row version that a probe does find can be
 *   trusted without the lock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "key/fingerprint.h"
#include "key/json.h"
#include "ledger/packed.h"
#include "ledger/policy.h"
#include "ledger/progress.h"
#include "ledger/record.h"
#include "ledger/restore.h"
#include "ledger/row.h"
#include "ledger/schedule.h"

PG_FUNCTION_INFO_V1(idemkey_state_name);
PG_FUNCTION_INFO_V1(idemkey_unpack);
PG_FUNCTION_INFO_V1(idemkey_pack);

/*
 * Begin a scan for one scope and key, in a table that has those as its primary
 * key.  A NULL scope matches any.  The column numbers count from zero.
 */
SysScanDesc
record_id_scan(Relation relation, int scope_column, int key_column,
			   const RecordId *id, Snapshot snapshot)
{
	/* Calling the C function directly saves looking it up in the catalog. */
	FmgrInfo keys_equal = {.fn_addr = idemkey_eq,
						   .fn_nargs = 2,
						   .fn_strict = true,
						   .fn_mcxt = CurrentMemoryContext};
	ScanKeyData keys[2];

	ScanKeyEntryInitializeWithInfo(
		&keys[0], 0, (AttrNumber) (key_column + 1), BTEqualStrategyNumber,
		InvalidOid, InvalidOid, &keys_equal, PointerGetDatum(id->key));
	ScanKeyInit(&keys[1], (AttrNumber) (scope_column + 1),
				BTEqualStrategyNumber, F_TEXTEQ, PointerGetDatum(id->scope));
	return own_table_scan(relation, snapshot, id->scope != NULL ? 2 : 1, keys);
}

/*
 * Build a Record from a ledger row, which is copied.  An earlier version's
 * ledger lacks the last columns, so they keep the initial values given here.
 */
Record
record_from_tuple(Relation ledger, HeapTuple tuple)
{
	Datum values[LEDGER_COLUMNS] = {0};
	bool nulls[LEDGER_COLUMNS] = {
		[LEDGER_SHARED_WITH] = true, [LEDGER_SCHEMAS] = true};

	heap_deform_tuple(heap_copytuple(tuple), RelationGetDescr(ledger), values,
					  nulls);
	return (Record){
		.id = {DatumGetTextPP(values[LEDGER_SCOPE]),
			   DatumGetKey(values[LEDGER_KEY])},
		.state = DatumGetChar(values[LEDGER_STATE]),
		.operation = TextDatumGetCString(values[LEDGER_OPERATION]),
		.role = TextDatumGetCString(values[LEDGER_ROLE]),
		.fingerprint = DatumGetByteaPP(values[LEDGER_FINGERPRINT]),
		.result = (bytea *) DatumGetPointer(values[LEDGER_RESULT]),
		.created_at = DatumGetTimestampTz(values[LEDGER_CREATED_AT]),
		.expires_at = DatumGetTimestampTz(values[LEDGER_EXPIRES_AT]),
		.shared_with = nulls[LEDGER_SHARED_WITH]
						   ? ""
						   : TextDatumGetCString(values[LEDGER_SHARED_WITH]),
		.in_shared_role = DatumGetBool(values[LEDGER_IN_SHARED_ROLE]),
		.schemas = nulls[LEDGER_SCHEMAS]
					   ? ""
					   : TextDatumGetCString(values[LEDGER_SCHEMAS]),
		.tid = tuple->t_self,
		.xmin = HeapTupleHeaderGetXmin(tuple->t_data),
	};
}

/* Read a record as an MVCC snapshot sees it.  This works on a standby. */
bool
record_find(const RecordId *id, Snapshot snapshot, Record *record)
{
	Relation ledger = own_table_open(TABLE_LEDGER, AccessShareLock);
	SysScanDesc scan =
		record_id_scan(ledger, LEDGER_SCOPE, LEDGER_KEY, id, snapshot);
	HeapTuple tuple = systable_getnext(scan);

	if (tuple != NULL)
		*record = record_from_tuple(ledger, tuple);
	systable_endscan(scan);
	table_close(ledger, NoLock);
	return tuple != NULL;
}

/*
 * Read a record with a dirty snapshot, so that uncommitted changes are seen
 * too.  While another transaction is updating the record there are two row
 * versions; we return the committed one, with "deleter" set.
 */
bool
record_probe(const RecordId *id, Record *record)
{
	Relation ledger = own_table_open(TABLE_LEDGER, RowExclusiveLock);
	SnapshotData dirty;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	InitDirtySnapshot(dirty);
	scan = record_id_scan(ledger, LEDGER_SCOPE, LEDGER_KEY, id, &dirty);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		found = true;
		*record = record_from_tuple(ledger, tuple);
		record->inserter = dirty.xmin;
		record->deleter = dirty.xmax;
		if (!TransactionIdIsValid(record->inserter))
			break;
	}
	systable_endscan(scan);
	table_close(ledger, NoLock);
	return found;
}

/* Does the snapshot show a use of the key under some scope? */
static bool
shows_scoped_use(Key *key, Snapshot snapshot)
{
	Relation ledger = own_table_open(TABLE_LEDGER, AccessShareLock);
	SysScanDesc scan = record_id_scan(ledger, LEDGER_SCOPE, LEDGER_KEY,
									  &(RecordId){NULL, key}, snapshot);
	HeapTuple tuple;
	bool found = false;

	while (!found && (tuple = systable_getnext(scan)) != NULL)
	{
		Record record = record_from_tuple(ledger, tuple);

		found = !record_id_is_unscoped(&record.id) &&
				record.state != RECORD_CANCELLED;
	}
	systable_endscan(scan);
	table_close(ledger, NoLock);
	return found;
}

/*
 * Has the key been used under some scope, even by an uncommitted call?  We hold
 * no lock on those keys, so the dirty scan can miss a record that is being
 * updated.  The second scan finds that one.
 */
bool
record_exists_in_a_scope(Key *key)
{
	SnapshotData dirty;
	bool found;

	InitDirtySnapshot(dirty);
	if (shows_scoped_use(key, &dirty))
		return true;
	PushCopiedSnapshot(GetLatestSnapshot());
	found = shows_scoped_use(key, GetActiveSnapshot());
	PopActiveSnapshot();
	return found;
}

/*
 * Return when a finished record may be deleted.  That is never before the time
 * that it was given, nor before its present policy would have it.
 */
TimestampTz
record_closed_until(const Record *record)
{
	Interval span = policy_closed_for(record->operation);
	TimestampTz given =
		record_has_result(record)
			? time_after(record->expires_at,
						 &policy_for(record->operation)->tombstone)
			: record->expires_at;

	return Max(given, time_after(record->created_at, &span));
}

/* Was a record that a dirty snapshot found committed after this snapshot? */
bool
record_is_newer_than(const Record *record, Snapshot snapshot)
{
	return !TransactionIdIsCurrentTransactionId(record->xmin) &&
		   XidInMVCCSnapshot(record->xmin, snapshot);
}

/*
 * Call visit() for each committed record of a scope, and return how many calls
 * returned true.  No index starts with the scope, so this reads the whole
 * ledger.
 */
int64
record_visit_scope(Datum scope, bool (*visit)(RecordId id))
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey record", ALLOCSET_DEFAULT_SIZES);
	Relation ledger = own_table_open(TABLE_LEDGER, AccessShareLock);
	Snapshot snapshot;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	int64 count = 0;

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	ScanKeyInit(&key, LEDGER_SCOPE + 1, BTEqualStrategyNumber, F_TEXTEQ, scope);
	scan = systable_beginscan(ledger, InvalidOid, false, snapshot, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		if (visit(record_from_tuple(ledger, tuple).id))
			count++;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(ledger, NoLock);
	MemoryContextDelete(scratch);
	return count;
}

/*
 * Insert the record, or if it was read from the ledger, replace the row version
 * that it was read from.
 */
void
record_write(Record *record)
{
	Datum values[LEDGER_COLUMNS] = {
		[LEDGER_CREATED_AT] = TimestampTzGetDatum(record->created_at),
		[LEDGER_EXPIRES_AT] = TimestampTzGetDatum(record->expires_at),
		[LEDGER_STATE] = CharGetDatum((char) record->state),
		[LEDGER_KEY] = PointerGetDatum(record->id.key),
		[LEDGER_SCOPE] = PointerGetDatum(record->id.scope),
		[LEDGER_OPERATION] = CStringGetTextDatum(record->operation),
		[LEDGER_ROLE] = CStringGetTextDatum(record->role),
		[LEDGER_FINGERPRINT] = PointerGetDatum(record->fingerprint),
		[LEDGER_RESULT] = PointerGetDatum(record->result),
		[LEDGER_SHARED_WITH] = CStringGetTextDatum(record->shared_with),
		[LEDGER_IN_SHARED_ROLE] = BoolGetDatum(record->in_shared_role),
		[LEDGER_SCHEMAS] = CStringGetTextDatum(record->schemas),
	};
	ItemPointerData tid = row_put(TABLE_LEDGER, &record->tid, values, NULL);

	schedule_note(ItemPointerGetBlockNumber(&tid), record->expires_at);
	if (!ItemPointerIsValid(&record->tid))
		restore_note_write();
}

/*
 * Replace a finished record by a tombstone that lasts until the given time.  A
 * tombstone has no result, but still keeps the key from being applied again.  A
 * cancelled key stays cancelled.
 */
void
record_bury(Record *record, TimestampTz until)
{
	if (record_is_outside(record))
	{
		/* record_closed_until() must count from when the effect was settled. */
		TimestampTz settled = time_before(
			record->expires_at, &policy_for(record->operation)->retention);

		record->created_at = Max(record->created_at, settled);
		progress_delete(&record->id);
	}
	if (record->state != RECORD_CANCELLED)
		record->state = RECORD_EXPIRED;
	record->fingerprint = fingerprint_without_tags(record->fingerprint);
	record->result = result_pack(NULL, 0);
	record->expires_at = until;
	record_write(record);
}

void
record_delete(Record *record)
{
	if (record_is_outside(record))
		progress_delete(&record->id);
	row_delete(TABLE_LEDGER, &record->tid);
}

const char *
record_state_name(RecordState state)
{
	switch (state)
	{
		case RECORD_CLAIMED:
			return "claimed";
		case RECORD_EXPIRED:
			return "expired";
		case RECORD_SUCCEEDED:
		case RECORD_DONE:
			return "succeeded";
		case RECORD_CANCELLED:
			return "cancelled";
		case RECORD_QUEUED:
			return "queued";
		case RECORD_PENDING:
			return "pending";
		case RECORD_RETRYABLE:
			return "retryable";
		case RECORD_UNKNOWN:
			return "unknown";
		case RECORD_DEAD:
			return "dead";
		case RECORD_FAILED:
			return "failed";
		case RECORD_NONE:
			break;
	}
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("unrecognized ledger state %d", (int) state));
}

/* state_name() and unpack() let the views decode the ledger's columns. */
Datum
idemkey_state_name(PG_FUNCTION_ARGS)
{
	RecordState state = record_state_at(
		PG_GETARG_CHAR(0), PG_GETARG_TIMESTAMPTZ(1), GetCurrentTimestamp());

	PG_RETURN_TEXT_P(cstring_to_text(record_state_name(state)));
}

Datum
idemkey_unpack(PG_FUNCTION_ARGS)
{
	Jsonb *result = result_unpack(PG_GETARG_BYTEA_PP(0));

	if (result == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(result);
}

/* pack() lets import.sql store the results that the portable edition saved. */
Datum
idemkey_pack(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(result_pack(
		PG_ARGISNULL(0) ? NULL
						: json_within_limits(PG_GETARG_DATUM(0), "result"),
		0));
}
