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
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "argument.h"
#include "ledger/policy.h"
#include "ledger/table.h"
#include "once/trust.h"
#include "outside/advance.h"
#include "outside/bookmark.h"
#include "outside/lease.h"

PG_FUNCTION_INFO_V1(idemkey_enqueue);
PG_FUNCTION_INFO_V1(idemkey_take);
PG_FUNCTION_INFO_V1(idemkey_poll);

/* One call of take() or poll() */
typedef struct Take
{
	FunctionCallInfo fcinfo;
	const char *operation;
	int wanted;		 /* how many more effects to lease */
	Interval *lease; /* NULL for the policy's */
	bool thorough;	 /* may we fall short only if nothing else is due? */
	bool tells_news; /* are the effects that become dead or unknown returned? */
	bool met_untrusted;
} Take;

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
 * Return one row: (scope, key, request, attempt, downstream_key), and for
 * poll() the state.
 */
static void
add_row(const Take *take, const EffectCall *effect, RecordState state)
{
	bool has_request = state == RECORD_PENDING;

	call_add_row(take->fcinfo,
				 (Datum[]){PointerGetDatum(effect->call.id.scope),
						   PointerGetDatum(effect->call.id.key),
						   PointerGetDatum(
							   has_request ? PG_DETOAST_DATUM(PointerGetDatum(
												 effect->entry.request))
										   : NULL),
						   Int32GetDatum(effect->progress.attempt),
						   UUIDPGetDatum(&effect->progress.downstream_key),
						   CStringGetTextDatum(record_state_name(state))},
				 (bool[]){false, false, !has_request, false, false, false});
}

/* Try to lease one effect that the scan found. */
static void
take_one(Take *take, DueScan *scan, const OutboxEntry *due)
{
	EffectCall effect = {.call = {due->id, due->operation},
						 .event = ON_START,
						 .span = take->lease};
	RecordState state = effect_try_start(&effect);

	if (state == RECORD_PENDING)
		take->wanted--;
	if (state == RECORD_PENDING || (state != UNCHANGED && take->tells_news))
		add_row(take, &effect, state);
	else if (effect.turn.found &&
			 !trust_allows(&effect.turn.record, &effect.call))
	{
		take->met_untrusted = true;
		due_skip_writer(scan, outbox_writer(&effect.turn.record));
	}
}

/*
 * Lease effects that fell due at "from" or later.  A lease that we grant ends
 * after the time at which the scan began, so the scan cannot meet the same
 * effect again.
 */
static void
take_from(Take *take, Relation outbox, TimestampTz from)
{
	DueFilter filter = {take->operation, from, GetCurrentTimestamp(),
						policy_for(take->operation)->retries_lapsed};
	DueScan *scan = due_begin_scan(outbox, &filter);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey take", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	OutboxEntry due = {.due_at = from != DT_NOBEGIN ? from : filter.until};

	while (take->wanted > 0 && due_next(scan, &due))
	{
		CHECK_FOR_INTERRUPTS();
		if (is_in_scope(&due))
			take_one(take, scan, &due);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	due_end_scan(scan);
	bookmark_note_scan(outbox, &filter, due.due_at);
}

/* Read (operation, max_count), the first arguments of both functions. */
static Take
take_of_arguments(FunctionCallInfo fcinfo)
{
	Take take = {fcinfo, call_operation(fcinfo, 0)};

	take.wanted = DatumGetInt32(argument_required(fcinfo, 1, "max_count"));
	if (take.wanted < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_count must be at least 1"));
	PreventCommandIfReadOnly("idemkey.take()");
	return take;
}

/* Lease the effects, and return them as the function's rows. */
static void
take_all(Take *take)
{
	TimestampTz from = bookmark_find(take->operation, GetCurrentTimestamp());
	Relation outbox;

	call_begin_rows(take->fcinfo);

	/* Lock the ledger before the outbox, as every other call does. */
	table_close(own_table_open(TABLE_LEDGER, RowExclusiveLock), NoLock);
	outbox = own_table_open(TABLE_OUTBOX, RowExclusiveLock);
	take_from(take, outbox, from);
	if (take->wanted > 0 && take->thorough && from != DT_NOBEGIN)
		take_from(take, outbox, DT_NOBEGIN);
	table_close(outbox, NoLock);

	if (take->met_untrusted && take->thorough)
		ereport(
			WARNING,
			errmsg(
				"idemkey.take() passed over effects of %s that another role enqueued",
				take->operation),
			errhint("Roles share records only under the policy shared_with."));
}

/* take(operation, max_count, lease, in_transaction) */
Datum
idemkey_take(PG_FUNCTION_ARGS)
{
	Take take = take_of_arguments(fcinfo);

	take.lease = span_argument(fcinfo, 2, "lease", false);
	take.thorough = true;
	lease_check_autocommit(fcinfo, 3, "take");
	take_all(&take);
	PG_RETURN_VOID();
}

/* poll(operation, max_count, thorough), for the roles that may call take() */
Datum
idemkey_poll(PG_FUNCTION_ARGS)
{
	Take take = take_of_arguments(fcinfo);

	if (object_aclcheck(ProcedureRelationId, own_take_function(), GetUserId(),
						ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, "take");
	take.thorough = DatumGetBool(argument_required(fcinfo, 2, "thorough"));
	take.tells_news = true;
	take_all(&take);
	PG_RETURN_VOID();
}
