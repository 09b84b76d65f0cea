/*
 * status.c
 *		idemkey.status() and idemkey.cancel(): find out what became of a key.
 *
 * Both serve a client whose call timed out.  status() only reads the record.
 * cancel() waits for any call in flight and, if the key is still unused or its
 * effect only queued, records it as cancelled so that a late request cannot be
 * applied.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/packed.h"
#include "ledger/policy.h"
#include "ledger/progress.h"
#include "once/once.h"
#include "once/tenants.h"
#include "once/trust.h"

PG_FUNCTION_INFO_V1(idemkey_status);
PG_FUNCTION_INFO_V1(idemkey_cancel);

/*
 * Return status()'s row: (state, operation, result, attempt, created_at,
 * expires_at).  "progress" is zeroed unless the record is of an effect.
 */
static void
add_status_row(FunctionCallInfo fcinfo, const Record *record,
			   const Progress *progress)
{
	Jsonb *result = result_unpack(record->result);
	RecordState state = record_state_at(record->state, progress->deadline,
										GetCurrentTimestamp());
	bool is_closed = record_is_finished(record) && !record_has_result(record);
	Datum values[] = {
		CStringGetTextDatum(record_state_name(state)),
		CStringGetTextDatum(record->operation),
		PointerGetDatum(result),
		Int32GetDatum(progress->attempt),
		TimestampTzGetDatum(record->created_at),
		TimestampTzGetDatum(is_closed ? record_closed_until(record)
									  : record->expires_at),
	};
	bool nulls[] = {false,			record->operation[0] == '\0',
					result == NULL, !record_is_outside(record),
					false,			false};

	call_add_row(fcinfo, values, nulls);
}

/* status(key, scope) */
Datum
idemkey_status(PG_FUNCTION_ARGS)
{
	RecordId id = call_id(fcinfo, 0, 1);
	Record record;
	Progress progress = {0};

	call_begin_rows(fcinfo);
	if (record_find(&id, GetActiveSnapshot(), &record))
	{
		trust_check_reader(&record);
		trust_check_writer(&record, &(Call){id});
		tenants_check_schemas(&record, &(Call){id});
		if (record_is_outside(&record))
			(void) progress_find(&id, GetActiveSnapshot(), &progress);
		add_status_row(fcinfo, &record, &progress);
	}
	PG_RETURN_VOID();
}

/*
 * Refuse to say that a key with no scope was never used, if there is a sign
 * that the caller has left the scope out by mistake.
 */
static void
check_scope_is_meant(const Call *call)
{
	if (!record_id_is_unscoped(&call->id))
		return;
	if (policy_for(DEFAULT_OPERATION)->require_scope)
		refuse(REFUSAL_NO_SCOPE, &(Call){call->id, DEFAULT_OPERATION}, NULL);
	if (record_exists_in_a_scope(call->id.key))
		refuse(REFUSAL_IN_A_SCOPE, call, NULL);
	tenants_check_row_security(call);
}

/* cancel(key, scope) */
Datum
idemkey_cancel(PG_FUNCTION_ARGS)
{
	bytea *empty = cstring_to_text("");
	Call call = {
		.id = call_id(fcinfo, 0, 1), .operation = "", .fingerprint = empty};
	Turn turn;
	Jsonb *result;

	once_begin(&turn, &call, TO_SETTLE);
	if (!turn.found || turn.record.operation[0] == '\0')
		check_scope_is_meant(&call);
	if (turn.found)
		tenants_check_schemas(&turn.record, &call);

	if (!turn.found)
		once_save(&turn, RECORD_CANCELLED, empty);
	else if (turn.record.state == RECORD_QUEUED)
	{
		/* record_closed_until() must count from now. */
		turn.record.created_at = GetCurrentTimestamp();
		progress_delete(&call.id);
		once_save(&turn, RECORD_CANCELLED, empty);
	}
	else if (turn.record.state == RECORD_CLAIMED)
		refuse(REFUSAL_REENTERED, &call, NULL);
	else if (turn.record.state == RECORD_EXPIRED)
		refuse(REFUSAL_EXPIRED, &call, NULL);
	else if (record_is_unsettled(&turn.record))
		refuse(REFUSAL_UNSETTLED, &call, NULL);
	once_end(&turn);

	result = result_unpack(turn.record.result);
	call_begin_rows(fcinfo);
	call_add_row(fcinfo,
				 (Datum[]){BoolGetDatum(turn.record.state == RECORD_CANCELLED),
						   PointerGetDatum(result)},
				 (bool[]){false, result == NULL});
	PG_RETURN_VOID();
}
