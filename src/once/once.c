/*
 * once.c
 *		The protocol that applies a key once: lock the key, look for its record,
 *		and then either replay the saved result or write and save one.
 *
 * Every keyed function that may change a record first takes a "turn" at its key
 * here.  README.md defines the terms, and argues that no interleaving of turns
 * applies a key twice.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "key/json.h"
#include "ledger/durable.h"
#include "ledger/lock.h"
#include "ledger/operation.h"
#include "ledger/packed.h"
#include "ledger/policy.h"
#include "ledger/stats.h"
#include "once/once.h"
#include "once/tenants.h"
#include "once/trust.h"

bool idemkey_nowait;

/*
 * Was the record committed after the snapshot of our REPEATABLE READ or
 * SERIALIZABLE transaction was taken?
 */
static bool
is_too_new(const Record *record)
{
	return IsolationUsesXactSnapshot() &&
		   record_is_newer_than(record, GetTransactionSnapshot());
}

/*
 * Raise a serialization failure if the record is too new.  Otherwise we would
 * report a write whose rows this transaction can never see.  INSERT ... ON
 * CONFLICT DO NOTHING fails in the same situation.
 */
static void
check_visible(const Record *record)
{
	if (is_too_new(record))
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
 * Return the in-progress transaction that we must wait for before using the
 * record we found, or InvalidTransactionId if there is none.
 *
 * We always wait for the record's inserter.  We wait for a transaction that is
 * updating or deleting the record only if we may change the record too: a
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

/*
 * Wait for the transaction "rival" to end or, if "rival" is invalid, wait for
 * the key lock.  We return holding the key lock only in the second case.
 */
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
		/*
		 * Release the key lock first.  The rival may use the key again, and
		 * would then deadlock with us.
		 */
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

/*
 * Should this call fail instead of waiting (idemkey.nowait, or the policy
 * on_busy = 'error')?  Only if another write of the key is in flight.  If a
 * committed record exists and no transaction is changing it, the key lock's
 * holder is about to release the lock, so we wait in any case.
 */
static bool
refuses_to_wait(const Turn *turn, TransactionId rival)
{
	return turn->purpose == TO_WRITE &&
		   (TransactionIdIsValid(rival) || !turn->found) &&
		   (idemkey_nowait || policy_for(turn->call->operation)->refuses_busy);
}

/*
 * Try the key lock and probe for the record, waiting and repeating until no
 * other transaction is in the way.
 *
 * On REFUSAL_NONE, we hold the key lock if the record is missing or may be
 * changed by this turn.  A finished record can be replayed without the lock.
 * The other results are REFUSAL_REENTERED, if an outer call in this backend
 * holds the lock, and REFUSAL_BUSY, if the call may not wait.
 */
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

		/*
		 * Probe even if we did not get the lock.  Its holder may only be
		 * replaying, and replays need not queue behind each other.
		 */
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

/*
 * Initialize *turn and wait for it.  If the key has a record, check that the
 * caller may see the record, and make our commit wait until it is durable.
 * Returns await_turn()'s refusal, if any.
 */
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
 * Begin a turn at the call's key, without comparing the call's request with the
 * record.  The caller must finish with once_end().
 *
 * If turn->found is set on return, the record is committed or was written by
 * this transaction, and the current user is allowed to see it.  Otherwise there
 * is no record, and the key lock keeps one from appearing until once_end().
 * The caller may change an unfinished record, or any record if the purpose is
 * TO_OPERATE.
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

/*
 * Return REFUSAL_NONE if the call is a retry of the request that made the
 * record, and the record can still answer it.  Otherwise say why not.
 */
static Refusal
compare_with_record(const Call *call, const Record *record)
{
	if (record->state == RECORD_CANCELLED)
		return REFUSAL_CANCELLED;
	if (record->state == RECORD_CLAIMED)
		return REFUSAL_REENTERED;
	if (!operations_equal(call->operation, record->operation))
		return REFUSAL_OTHER_OPERATION;
	if (!call_has_fingerprint(call, record->fingerprint))
		return REFUSAL_OTHER_REQUEST;
	if (record->state == RECORD_EXPIRED)
		return REFUSAL_EXPIRED;
	return call->is_outside == record_is_outside(record) ? REFUSAL_NONE
														 : REFUSAL_OTHER_KIND;
}

/* Return the reason why a policy refuses the call, whatever its record says. */
static Refusal
check_policies(const Call *call)
{
	if (record_id_is_unscoped(&call->id) &&
		policy_for(call->operation)->require_scope)
		return REFUSAL_NO_SCOPE;
	return policy_revokes_key(call->id.key) ? REFUSAL_REVOKED : REFUSAL_NONE;
}

/*
 * Begin a TO_WRITE turn, and check the call against the policies and against
 * the key's record, if it has one.  Returns the reason to refuse the call, or
 * REFUSAL_NONE.  The key lock may be held in either case.
 */
static Refusal
admit(Turn *turn, const Call *call)
{
	Refusal refusal = check_policies(call);

	*turn = (Turn){call};
	tenants_check_row_security(call);
	if (refusal == REFUSAL_NONE)
		refusal = begin_turn(turn, call, TO_WRITE);
	if (refusal != REFUSAL_NONE)
		return refusal;
	if (!turn->found)
		return policy_admits_key(call->operation, call->id.key)
				   ? REFUSAL_NONE
				   : REFUSAL_PREFIX;

	refusal = compare_with_record(call, &turn->record);
	if (refusal == REFUSAL_NONE || refusal == REFUSAL_EXPIRED ||
		refusal == REFUSAL_CANCELLED)
	{
		trust_check_writer(&turn->record, call);
		tenants_check_schemas(&turn->record, call);
	}

	if (refusal == REFUSAL_OTHER_OPERATION ||
		refusal == REFUSAL_OTHER_REQUEST || refusal == REFUSAL_OTHER_KIND)
		stats_count(call->operation, COUNT_MISMATCHES);
	else if (refusal == REFUSAL_NONE && record_is_finished(&turn->record))
		stats_count(call->operation, COUNT_REPLAYS);
	return refusal;
}

/*
 * Begin a turn for a request, raising an error if the request is refused.  If
 * turn->found is set on return, the record was made by this same request, so
 * the call is a retry.  The caller must finish with once_end().
 */
void
once_admit(Turn *turn, const Call *call)
{
	Refusal refusal = admit(turn, call);

	if (refusal != REFUSAL_NONE)
		refuse(refusal, call, &turn->record);
}

/*
 * Begin a turn at an existing record of the call's operation, if that needs no
 * waiting and a retry of the record's request would be admitted.  If we return
 * true, the caller may change the record.  It must finish with once_end() in
 * either case.
 */
bool
once_try(Turn *turn, const Call *call)
{
	const Record *record = &turn->record;

	*turn = (Turn){call, TO_SETTLE, lock_for_key(&call->id)};
	turn->locked = lock_try(&turn->lock) == LOCK_TAKEN;
	turn->found = turn->locked && record_probe(&call->id, &turn->record);

	return turn->found && !TransactionIdIsValid(rival_of(turn, true)) &&
		   !is_too_new(record) &&
		   operations_equal(call->operation, record->operation) &&
		   check_policies(call) == REFUSAL_NONE && trust_allows(record, call);
}

/*
 * Compute when purge may act on a record that is being saved now.  An
 * unfinished record never expires.  A cancelled key has no result to discard
 * and so never becomes a tombstone; its record lasts for the retention and
 * tombstone periods together.
 */
static TimestampTz
expiry_of(const Record *record, TimestampTz now)
{
	Interval span;

	if (!record_is_finished(record))
		return DT_NOEND;
	span = record_has_result(record) ? policy_for(record->operation)->retention
									 : policy_closed_for(record->operation);
	return time_after(now, &span);
}

/*
 * Insert the key's first record, or update the record that the turn found, with
 * this state and packed result.  The turn must hold the key lock.
 */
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
								.created_at = now,
								.schemas = tenants_schemas(call)};
		trust_set_writer(&turn->record);
	}
	turn->record.state = state;
	turn->record.result = result;
	turn->record.expires_at = expiry_of(&turn->record, now);
	record_write(&turn->record);

	if (!turn->found && turn->purpose == TO_WRITE)
		stats_count(call->operation, COUNT_FIRST_RUNS);
}

/*
 * End the turn by releasing the key lock, if we hold it.  If the turn saved a
 * record, that uncommitted record keeps duplicates waiting from now on.
 */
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
 * Run "write" and save its result if the key is new; otherwise return the
 * result that was saved before.  An error at any point rolls back both the
 * write and the record, and releases the key lock.
 *
 * If "refusal" is NULL, a refused call raises an error.  Otherwise *refusal is
 * set to the reason, or to REFUSAL_NONE, and a refused call returns an empty
 * Answer.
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
