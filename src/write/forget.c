/*
 * forget.c
 *		idemkey.forget(): erasing results ahead of their time.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/policy.h"
#include "ledger/table.h"
#include "write/once.h"

PG_FUNCTION_INFO_V1(idemkey_forget_key);
PG_FUNCTION_INFO_V1(idemkey_forget_scope);

/* The key stays closed for at least as long as it would have. */
static bool
forget(RecordId id)
{
	Call call = {.id = id};
	Turn turn;
	bool erases;

	once_begin(&turn, &call, TO_OPERATE);
	erases = turn.found && record_has_result(&turn.record);
	if (erases)
		record_bury(
			&turn.record,
			time_after(Max(turn.record.expires_at, GetCurrentTimestamp()),
					   &policy_for(turn.record.operation)->tombstone));
	else if (turn.found && record_is_unsettled(&turn.record))
		ereport(
			WARNING,
			errmsg(
				"skipping idempotency key \"%s\", whose effect is not settled",
				key_to_cstring(id.key)),
			errhint("Call idemkey.forget() again once it is."));
	once_end(&turn);
	return erases;
}

/* forget(scope, key).  A null scope must not fall back on the session's. */
Datum
idemkey_forget_key(PG_FUNCTION_ARGS)
{
	(void) call_required(fcinfo, 0, "scope");
	PG_RETURN_INT64(forget(call_id(fcinfo, 1, 0)) ? 1 : 0);
}

static int64
forget_each(Relation ledger, SysScanDesc scan)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey forget", ALLOCSET_DEFAULT_SIZES);
	HeapTuple tuple;
	int64 count = 0;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		if (forget(record_from_tuple(ledger, tuple).id))
			count++;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return count;
}

/* forget(scope), of all that is committed by now.  No index serves this. */
Datum
idemkey_forget_scope(PG_FUNCTION_ARGS)
{
	Datum scope = call_required(fcinfo, 0, "scope");
	Relation ledger = own_table_open(TABLE_LEDGER, AccessShareLock);
	Snapshot snapshot;
	ScanKeyData key;
	SysScanDesc scan;
	int64 count;

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	ScanKeyInit(&key, LEDGER_SCOPE + 1, BTEqualStrategyNumber, F_TEXTEQ, scope);
	scan = systable_beginscan(ledger, InvalidOid, false, snapshot, 1, &key);
	count = forget_each(ledger, scan);
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(ledger, NoLock);
	PG_RETURN_INT64(count);
}
