/*
 * queue.c
 *		idemkey.enqueue() and idemkey.take(): the transactional outbox.
 *
 * start() must commit before its effect, so it cannot share a transaction with
 * the write that makes the effect necessary.  enqueue() can: it only records
 * that the effect is owed.  A worker then finds the effect with take(), which
 * does for each one what start() would do.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "argument.h"
#include "ledger/policy.h"
#include "ledger/table.h"
#include "once/trust.h"
#include "outside/advance.h"
#include "outside/lease.h"

PG_FUNCTION_INFO_V1(idemkey_enqueue);
PG_FUNCTION_INFO_V1(idemkey_take);

/* enqueue(operation, key, request, scope, run_at) */
Datum
idemkey_enqueue(PG_FUNCTION_ARGS)
{
	EffectCall effect = {.call = call_of_request(fcinfo), .event = ON_ENQUEUE};

	effect.entry = (OutboxEntry){.id = effect.call.id,
								 .operation = effect.call.operation,
								 .request = effect.call.request};
	effect.run_at =
		PG_ARGISNULL(4) ? GetCurrentTimestamp() : PG_GETARG_TIMESTAMPTZ(4);
	if (TIMESTAMP_NOT_FINITE(effect.run_at))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("run_at must be finite"));
	PG_RETURN_BOOL(effect_advance(&effect));
}

/* Does idemkey.scope, if it is set, name the scope of this effect? */
static bool
is_in_scope(const OutboxEntry *entry)
{
	return idemkey_scope[0] == '\0' ||
		   strcmp(idemkey_scope, text_to_cstring(entry->id.scope)) == 0;
}

/*
 * Try to lease one effect that the scan found.  If that works, return take()'s
 * row: (scope, key, request, attempt, downstream_key).  If the effect is
 * another role's, set *met_untrusted.
 */
static bool
take_one(FunctionCallInfo fcinfo, const OutboxEntry *due, Interval *lease,
		 bool *met_untrusted)
{
	EffectCall effect = {
		.call = {due->id, due->operation}, .event = ON_START, .span = lease};

	if (!effect_try_start(&effect))
	{
		if (!*met_untrusted && effect.turn.found &&
			!trust_allows(&effect.turn.record, &effect.call))
			*met_untrusted = true;
		return false;
	}
	call_add_row(
		fcinfo,
		(Datum[]){PointerGetDatum(due->id.scope), PointerGetDatum(due->id.key),
				  PointerGetDatum(
					  PG_DETOAST_DATUM(PointerGetDatum(effect.entry.request))),
				  Int32GetDatum(effect.progress.attempt),
				  UUIDPGetDatum(&effect.progress.downstream_key)},
		(bool[]){false, false, false, false, false});
	return true;
}

/*
 * take(operation, max_count, lease, in_transaction)
 *
 * A lease that we grant ends after the time at which the scan began, so the
 * scan cannot meet the same effect again.
 */
Datum
idemkey_take(PG_FUNCTION_ARGS)
{
	const char *operation = call_operation(fcinfo, 0);
	int wanted = DatumGetInt32(argument_required(fcinfo, 1, "max_count"));
	Interval *lease = span_argument(fcinfo, 2, "lease", false);
	bool met_untrusted = false;
	MemoryContext scratch;
	MemoryContext caller;
	OutboxScan *scan;
	OutboxEntry due;

	if (wanted < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_count must be at least 1"));
	PreventCommandIfReadOnly("idemkey.take()");
	lease_check_autocommit(fcinfo, 3, "take");
	call_begin_rows(fcinfo);

	/* Lock the ledger before the outbox, as every other call does. */
	table_close(own_table_open(TABLE_LEDGER, RowExclusiveLock), NoLock);
	scan = outbox_begin_scan(operation, GetCurrentTimestamp(),
							 policy_for(operation)->retries_lapsed);

	scratch = AllocSetContextCreate(CurrentMemoryContext, "idemkey take",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	while (wanted > 0 && outbox_next(scan, &due))
	{
		CHECK_FOR_INTERRUPTS();
		if (is_in_scope(&due) && take_one(fcinfo, &due, lease, &met_untrusted))
			wanted--;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	outbox_end_scan(scan);

	if (met_untrusted)
		ereport(
			WARNING,
			errmsg(
				"idemkey.take() passed over effects of %s that another role enqueued",
				operation),
			errhint("Roles share records only under the policy shared_with."));
	PG_RETURN_VOID();
}
