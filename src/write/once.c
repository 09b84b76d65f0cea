/*
 * once.c
 *		Lock, probe, replay or run, record.
 *
 * Every function that may change a record takes a turn at its key here.
 * README.md argues that no interleaving of turns applies a key twice.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "key/fingerprint.h"
#include "key/json.h"
#include "ledger/durable.h"
#include "ledger/lock.h"
#include "ledger/operation.h"
#include "ledger/packed.h"
#include "write/once.h"

#define RETENTION USECS_PER_DAY

/* The caller needs the privileges of the role that wrote the record. */
void
once_check_role(const Record *record)
{
	if (!has_privs_of_role(GetUserId(), get_role_oid(record->role, true)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for idempotency key \"%s\"",
					   key_to_cstring(record->id.key)),
				errdetail("It was used by another role."));
}

/*
 * A transaction with one snapshot must not be told of a write that it cannot
 * see, just as under ON CONFLICT DO NOTHING.
 */
static void
check_visible(const Record *record)
{
	if (IsolationUsesXactSnapshot() &&
		!TransactionIdIsCurrentTransactionId(record->xmin) &&
		XidInMVCCSnapshot(record->xmin, GetTransactionSnapshot()))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"could not serialize access due to concurrent use of idempotency key \"%s\"",
				key_to_cstring(record->id.key)),
			errhint("Retry the transaction with the same key."));
}

static void
waiting_context(void *turn)
{
	errcontext("while waiting for another use of idempotency key \"%s\"",
			   key_to_cstring(((Turn *) turn)->call->id.key));
}

/* Wait for the key lock, or for the transaction that wrote what we found. */
static void
await_other_use(Turn *turn)
{
	ErrorContextCallback context = {error_context_stack, waiting_context, turn};

	error_context_stack = &context;
	if (turn->found)
	{
		/* It may use the key again, so we must not be holding the lock. */
		once_end(turn);
		XactLockTableWait(turn->record.inserter, NULL, NULL, XLTW_None);
	}
	else
	{
		lock_wait(&turn->lock);
		turn->locked = true;
	}
	error_context_stack = context.previous;
}

/*
 * Begin a turn.  Unless it is refused, then either it has found a record that
 * is committed or is this transaction's, and that the caller may see; or there
 * is no record, and none can appear until once_end().
 */
Refusal
once_begin(Turn *turn, const Call *call)
{
	PreventCommandIfReadOnly("a keyed write");
	*turn = (Turn){.call = call, .lock = lock_for_key(&call->id)};

	for (;;)
	{
		if (!turn->locked)
		{
			LockOutcome outcome = lock_try(&turn->lock);

			if (outcome == LOCK_REENTERED)
				return REFUSAL_REENTERED;
			turn->locked = outcome == LOCK_TAKEN;
		}

		/* Probe even without the lock: its holder may just be replaying. */
		turn->found = record_probe(&call->id, &turn->record);
		if (turn->found ? !TransactionIdIsValid(turn->record.inserter)
						: turn->locked)
			break;
		await_other_use(turn);
	}

	if (turn->found)
	{
		check_visible(&turn->record);
		once_check_role(&turn->record);
		durable_rely_on(turn->record.xmin);
	}
	return REFUSAL_NONE;
}

/* Write the first record of a key. */
void
once_save(Turn *turn, RecordState state, bytea *result)
{
	TimestampTz now = GetCurrentTimestamp();

	Assert(turn->locked && !turn->found);
	turn->record = (Record){
		.id = turn->call->id,
		.state = state,
		.operation = turn->call->operation,
		.role = GetUserNameFromId(GetUserId(), false),
		.fingerprint = turn->call->fingerprint,
		.result = result,
		.created_at = now,
		.expires_at = now + RETENTION,
	};
	record_write(&turn->record);
}

/* From here on, an uncommitted record is what keeps others waiting. */
void
once_end(Turn *turn)
{
	if (turn->locked)
		lock_release(&turn->lock);
	turn->locked = false;
}

/* Is this call a retry of the one that made the record? */
static Refusal
compare_with_record(const Call *call, const Record *record)
{
	if (record->state == RECORD_CANCELLED)
		return REFUSAL_CANCELLED;
	if (!operations_equal(call->operation, record->operation))
		return REFUSAL_OTHER_OPERATION;
	if (!fingerprint_matches(call->fingerprint, record->fingerprint))
		return REFUSAL_OTHER_REQUEST;
	return REFUSAL_NONE;
}

/*
 * Apply an effect and record its result, or give the result that was recorded
 * before.  An error anywhere undoes both and releases the lock.
 */
Answer
once_run(const Call *call, const Effect *effect)
{
	Turn turn;
	Refusal refusal = once_begin(&turn, call);
	Answer answer = {.replayed = turn.found};

	if (refusal == REFUSAL_NONE && turn.found)
		refusal = compare_with_record(call, &turn.record);
	if (refusal != REFUSAL_NONE)
		refuse(refusal, call, &turn.record);

	if (turn.found)
		answer.result = result_unpack(turn.record.result);
	else
	{
		answer.result = json_within_limits(
			JsonbPGetDatum(keyed_apply(&call->id, effect)), "result");
		once_save(&turn, RECORD_SUCCEEDED,
				  result_pack(answer.result, effect->shaped_levels));
	}
	once_end(&turn);
	return answer;
}
