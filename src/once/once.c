/*
 * once.c
 *		Lock, probe, replay or run, record.
 *
 * Every function that may change a record takes a turn at its key here.
 * README.md argues that no interleaving of turns applies a key twice.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "key/fingerprint.h"
#include "key/json.h"
#include "ledger/durable.h"
#include "ledger/lock.h"
#include "ledger/operation.h"
#include "ledger/packed.h"
#include "ledger/policy.h"
#include "ledger/stats.h"
#include "once/once.h"
#include "once/trust.h"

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

/*
 * The transaction that is at work on what the probe found, if that matters.  A
 * finished record can be replayed while purge or forget() is replacing it.
 */
static TransactionId
rival_of(const Turn *turn, bool may_change)
{
	if (!turn->found)
		return InvalidTransactionId;
	if (TransactionIdIsValid(turn->record.inserter) || !may_change)
		return turn->record.inserter;
	return turn->record.deleter;
}

/* Wait for a transaction, or without one for the key lock. */
static void
await_other_use(Turn *turn, TransactionId rival)
{
	ErrorContextCallback context = {error_context_stack, waiting_context, turn};

	if (turn->purpose == TO_WRITE && !turn->waited)
		stats_count(turn->call->operation, COUNT_WAITS);
	turn->waited = true;

	error_context_stack = &context;
	if (TransactionIdIsValid(rival))
	{
		/* It may use the key again, so we must not be holding the lock. */
		once_end(turn);
		XactLockTableWait(rival, NULL, NULL, XLTW_None);
	}
	else
	{
		lock_wait(&turn->lock);
		turn->locked = true;
	}
	error_context_stack = context.previous;
}

/* One who holds the lock over a committed record lets go of it at once. */
static bool
refuses_to_wait(const Turn *turn, TransactionId rival)
{
	return turn->purpose == TO_WRITE &&
		   (TransactionIdIsValid(rival) || !turn->found) &&
		   policy_for(turn->call->operation)->refuses_busy;
}

static Refusal
await_turn(Turn *turn)
{
	for (;;)
	{
		TransactionId rival;
		bool may_change;

		if (!turn->locked)
		{
			LockOutcome outcome = lock_try(&turn->lock);

			if (outcome == LOCK_REENTERED)
				return REFUSAL_REENTERED;
			turn->locked = outcome == LOCK_TAKEN;
		}

		/* Probe even without the lock: its holder may just be replaying. */
		turn->found = record_probe(&turn->call->id, &turn->record);
		may_change = !turn->found || !record_is_finished(&turn->record) ||
					 turn->purpose == TO_OPERATE;
		rival = rival_of(turn, may_change);

		if (!TransactionIdIsValid(rival) && (turn->locked || !may_change))
			return REFUSAL_NONE;
		if (refuses_to_wait(turn, rival))
			return REFUSAL_BUSY;
		await_other_use(turn, rival);
	}
}

static Refusal
begin_turn(Turn *turn, const Call *call, Purpose purpose)
{
	Refusal refusal;

	PreventCommandIfReadOnly("a keyed write");
	*turn = (Turn){call, purpose, lock_for_key(&call->id)};
	refusal = await_turn(turn);
	if (refusal == REFUSAL_NONE && turn->found)
	{
		check_visible(&turn->record);
		if (purpose != TO_OPERATE)
			trust_check_reader(&turn->record);
		durable_rely_on(turn->record.xmin);
	}
	return refusal;
}

/*
 * Begin a turn.  Either it finds a record that is committed or is this
 * transaction's, and that the caller may see; or there is no record, and none
 * can appear until once_end().  The caller may change a record that is not
 * finished, or any if its purpose is TO_OPERATE.
 */
void
once_begin(Turn *turn, const Call *call, Purpose purpose)
{
	Refusal refusal = begin_turn(turn, call, purpose);

	if (refusal != REFUSAL_NONE)
		refuse(refusal, call, &turn->record);
	if (turn->found && purpose != TO_OPERATE)
		trust_check_writer(&turn->record, call);
}

/* Is this call a retry of the one that made the record, and in time? */
static Refusal
compare_with_record(const Call *call, const Record *record)
{
	if (record->state == RECORD_CANCELLED)
		return REFUSAL_CANCELLED;
	if (record->state == RECORD_CLAIMED)
		return REFUSAL_REENTERED;
	if (!operations_equal(call->operation, record->operation))
		return REFUSAL_OTHER_OPERATION;
	if (!fingerprint_matches(call->fingerprint, record->fingerprint) &&
		!(call->old_fingerprint != NULL &&
		  fingerprint_matches(call->old_fingerprint, record->fingerprint)))
		return REFUSAL_OTHER_REQUEST;
	if (record->state == RECORD_EXPIRED)
		return REFUSAL_EXPIRED;
	return call->is_outside == record_is_outside(record) ? REFUSAL_NONE
														 : REFUSAL_OTHER_KIND;
}

static Refusal
admit(Turn *turn, const Call *call)
{
	Refusal refusal;

	*turn = (Turn){call};
	if (record_id_is_unscoped(&call->id) &&
		policy_for(call->operation)->require_scope)
		return REFUSAL_NO_SCOPE;
	if (policy_revokes_key(call->id.key))
		return REFUSAL_REVOKED;

	refusal = begin_turn(turn, call, TO_WRITE);
	if (refusal != REFUSAL_NONE)
		return refusal;
	if (!turn->found)
		return policy_admits_key(call->operation, call->id.key)
				   ? REFUSAL_NONE
				   : REFUSAL_PREFIX;

	refusal = compare_with_record(call, &turn->record);
	if (refusal == REFUSAL_NONE || refusal == REFUSAL_EXPIRED)
		trust_check_writer(&turn->record, call);

	if (refusal == REFUSAL_OTHER_OPERATION ||
		refusal == REFUSAL_OTHER_REQUEST || refusal == REFUSAL_OTHER_KIND)
		stats_count(call->operation, COUNT_MISMATCHES);
	else if (refusal == REFUSAL_NONE && record_is_finished(&turn->record))
		stats_count(call->operation, COUNT_REPLAYS);
	return refusal;
}

/* Begin a turn for a request: a record that it finds is of this same one. */
void
once_admit(Turn *turn, const Call *call)
{
	Refusal refusal = admit(turn, call);

	if (refusal != REFUSAL_NONE)
		refuse(refusal, call, &turn->record);
}

/* A cancelled key has no result to keep, and is its own tombstone. */
static TimestampTz
expiry_of(const Record *record, TimestampTz now)
{
	const Policy *policy = policy_for(record->operation);
	TimestampTz retained;

	if (!record_is_finished(record))
		return DT_NOEND;
	retained = time_after(now, &policy->retention);
	return record_has_result(record) ? retained
									 : time_after(retained, &policy->tombstone);
}

/* Write the key's first record, or give the one that was found a new state. */
void
once_save(Turn *turn, RecordState state, bytea *result)
{
	const Call *call = turn->call;
	TimestampTz now = GetCurrentTimestamp();

	Assert(turn->locked);
	if (!turn->found)
	{
		turn->record = (Record){.id = call->id,
								.operation = call->operation,
								.fingerprint = call->fingerprint,
								.created_at = now};
		trust_set_writer(&turn->record);
	}
	turn->record.state = state;
	turn->record.result = result;
	turn->record.expires_at = expiry_of(&turn->record, now);
	record_write(&turn->record);

	if (!turn->found && turn->purpose == TO_WRITE)
		stats_count(call->operation, COUNT_FIRST_RUNS);
}

/* From here on, an uncommitted record is what keeps others waiting. */
void
once_end(Turn *turn)
{
	if (turn->locked)
		lock_release(&turn->lock);
	turn->locked = false;
}

static Jsonb *
apply_and_save(Turn *turn, const KeyedWrite *write)
{
	Jsonb *result = json_within_limits(
		JsonbPGetDatum(keyed_apply(&turn->call->id, write)), "result");

	once_save(turn, RECORD_SUCCEEDED,
			  result_pack(result, write->shaped_levels));
	return result;
}

/*
 * Apply an effect and record its result, or give the result that was recorded
 * before.  An error anywhere undoes both and releases the lock.  A refusal is
 * an error too, unless there is a place to put it.
 */
Answer
once_run(const Call *call, const KeyedWrite *write, Refusal *refusal)
{
	Turn turn;
	Refusal verdict = admit(&turn, call);
	Answer answer = {0};

	if (refusal != NULL)
		*refusal = verdict;
	else if (verdict != REFUSAL_NONE)
		refuse(verdict, call, &turn.record);

	if (verdict == REFUSAL_NONE && turn.found)
		answer = (Answer){result_unpack(turn.record.result), true};
	else if (verdict == REFUSAL_NONE)
		answer.result = apply_and_save(&turn, write);
	once_end(&turn);
	return answer;
}
