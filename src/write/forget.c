/*
 * forget.c
 *		idemkey.forget(): erase saved results before they expire.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "argument.h"
#include "ledger/policy.h"
#include "once/once.h"

PG_FUNCTION_INFO_V1(idemkey_forget_key);
PG_FUNCTION_INFO_V1(idemkey_forget_scope);

/*
 * Replace a record that has a result with a tombstone, and return whether we
 * did.  The tombstone blocks the key for at least as long as the record and its
 * tombstone would have.  An effect with no outcome yet is skipped, with a
 * warning.
 */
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

/*
 * forget(scope, key).  The scope is required: NULL must not default to
 * idemkey.scope here.
 */
Datum
idemkey_forget_key(PG_FUNCTION_ARGS)
{
	(void) argument_required(fcinfo, 0, "scope");
	PG_RETURN_INT64(forget(call_id(fcinfo, 1, 0)) ? 1 : 0);
}

/* forget(scope) */
Datum
idemkey_forget_scope(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(
		record_visit_scope(argument_required(fcinfo, 0, "scope"), forget));
}
