/*
 * effect.c
 *		The SQL functions for effects outside the database.
 *
 * An effect, such as charging a card, cannot commit atomically with its record.
 * So start() writes the record first, with a lease for the calling worker.  The
 * worker commits, performs the effect, and then reports the outcome with
 * succeed(), fail() or abandon().  If the outcome stays unknown, an operator
 * supplies it with resolve().
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "argument.h"
#include "ledger/audit.h"
#include "ledger/packed.h"
#include "outside/advance.h"
#include "outside/lease.h"

PG_FUNCTION_INFO_V1(idemkey_start);
PG_FUNCTION_INFO_V1(idemkey_extend);
PG_FUNCTION_INFO_V1(idemkey_succeed);
PG_FUNCTION_INFO_V1(idemkey_fail);
PG_FUNCTION_INFO_V1(idemkey_abandon);
PG_FUNCTION_INFO_V1(idemkey_resolve);

/*
 * Build the EffectCall for an SQL function whose first two arguments are (key,
 * attempt).
 */
static EffectCall
call_for_attempt(FunctionCallInfo fcinfo, Event event, int scope_argno)
{
	EffectCall effect = {.call.id = call_id(fcinfo, 0, scope_argno),
						 .event = event};

	effect.attempt = DatumGetInt32(argument_required(fcinfo, 1, "attempt"));
	return effect;
}

/*
 * Record an effect's outcome, and return whether this call was the one that
 * recorded it.  If so, the rest of the transaction runs under the effect's key
 * and may write to protected tables, since those writes commit together with
 * the outcome and so happen once.
 */
static bool
record_outcome(EffectCall *effect)
{
	bool changed = effect_advance(effect);

	if (changed)
		keyed_from_now(&effect->call.id);
	return changed;
}

/*
 * Return start()'s row: (action, state, attempt, result, retry_after,
 * downstream_key).
 */
static void
add_start_row(FunctionCallInfo fcinfo, EffectCall *effect)
{
	const char *action = effect->transition->action;
	Jsonb *result = result_unpack(effect->turn.record.result);
	bool waits = strcmp(action, "wait") == 0;
	Interval left = {.time =
						 waits ? effect->progress.deadline - effect->now : 0};
	Datum values[] = {
		CStringGetTextDatum(action),
		CStringGetTextDatum(record_state_name(effect_state(effect))),
		Int32GetDatum(effect->progress.attempt),
		PointerGetDatum(result),
		IntervalPGetDatum(&left),
		UUIDPGetDatum(&effect->progress.downstream_key),
	};
	bool nulls[] = {false, false, false, result == NULL, !waits, false};

	call_add_row(fcinfo, values, nulls);
}

/* start(operation, key, request, scope, lease, context, in_transaction) */
Datum
idemkey_start(PG_FUNCTION_ARGS)
{
	EffectCall effect = {.call = call_of_request(fcinfo), .event = ON_START};

	effect.span = span_argument(fcinfo, 4, "lease", false);
	effect.context = call_json(fcinfo, 5, "context");
	lease_check_autocommit(fcinfo, 6, "start");

	(void) effect_advance(&effect);
	call_begin_rows(fcinfo);
	add_start_row(fcinfo, &effect);
	PG_RETURN_VOID();
}

/* extend(key, attempt, lease, scope) */
Datum
idemkey_extend(PG_FUNCTION_ARGS)
{
	EffectCall effect = call_for_attempt(fcinfo, ON_EXTEND, 3);

	effect.span = span_argument(fcinfo, 2, "lease", false);
	(void) effect_advance(&effect);
	PG_RETURN_TIMESTAMPTZ(effect.progress.deadline);
}

/* succeed(key, attempt, result, scope) */
Datum
idemkey_succeed(PG_FUNCTION_ARGS)
{
	EffectCall effect = call_for_attempt(fcinfo, ON_SUCCEED, 3);

	effect.outcome = call_json(fcinfo, 2, "result");
	PG_RETURN_BOOL(record_outcome(&effect));
}

/* fail(key, attempt, error, scope, retry_after) */
Datum
idemkey_fail(PG_FUNCTION_ARGS)
{
	EffectCall effect = call_for_attempt(
		fcinfo, PG_ARGISNULL(4) ? ON_FAIL : ON_FAIL_FOR_NOW, 3);

	effect.outcome = call_json(fcinfo, 2, "error");
	effect.span = span_argument(fcinfo, 4, "retry_after", true);
	PG_RETURN_BOOL(record_outcome(&effect));
}

/* abandon(key, attempt, error, scope) */
Datum
idemkey_abandon(PG_FUNCTION_ARGS)
{
	EffectCall effect = call_for_attempt(fcinfo, ON_ABANDON, 3);

	effect.outcome = call_json(fcinfo, 2, "error");
	PG_RETURN_BOOL(effect_advance(&effect));
}

static Event
resolution_named(const char *outcome)
{
	if (strcmp(outcome, "succeeded") == 0)
		return ON_FOUND_SUCCEEDED;
	if (strcmp(outcome, "failed") == 0)
		return ON_FOUND_FAILED;
	if (strcmp(outcome, "not_applied") == 0)
		return ON_FOUND_NOT_APPLIED;
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("invalid value for outcome: \"%s\"", outcome),
		errdetail("It must be \"succeeded\", \"failed\" or \"not_applied\"."));
}

/* resolve(key, attempt, outcome, result, note, scope) */
Datum
idemkey_resolve(PG_FUNCTION_ARGS)
{
	char *outcome =
		TextDatumGetCString(argument_required(fcinfo, 2, "outcome"));
	EffectCall effect = call_for_attempt(fcinfo, resolution_named(outcome), 5);
	text *note = audit_note_argument(fcinfo, 4);

	effect.outcome = call_json(fcinfo, 3, "result");
	if (!record_outcome(&effect))
		PG_RETURN_BOOL(false);
	audit_record("resolve", &effect.turn.record, effect.attempt, outcome, note);
	PG_RETURN_BOOL(true);
}
