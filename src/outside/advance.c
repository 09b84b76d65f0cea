/*
 * advance.c
 *		Moving an effect outside the database from one state to the next.
 *
 * Each change of state is one turn at the effect's key (see once/README.md).
 * The table in states.c chooses the new state.  This file rejects calls about
 * any attempt but the current one, and saves the record, its Progress row and
 * any row that it has in the outbox.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "errors.h"
#include "key/digest.h"
#include "ledger/durable.h"
#include "ledger/packed.h"
#include "ledger/policy.h"
#include "ledger/row.h"
#include "outside/advance.h"
#include "outside/budget.h"

char *idemkey_namespace;

/* The verb for each event in the error "cannot ...  attempt N" */
static const char *const verbs[] = {
	[ON_ENQUEUE] = "enqueue",
	[ON_START] = "start",
	[ON_EXTEND] = "extend the lease of",
	[ON_SUCCEED] = "record success of",
	[ON_FAIL] = "record final failure of",
	[ON_FAIL_FOR_NOW] = "record retryable failure of",
	[ON_ABANDON] = "abandon",
	[ON_FOUND_SUCCEEDED] = "resolve",
	[ON_FOUND_FAILED] = "resolve",
	[ON_FOUND_NOT_APPLIED] = "resolve",
};

/* Does the event bring a request, rather than refer to an attempt? */
static bool
is_request(Event event)
{
	return event == ON_ENQUEUE || event == ON_START;
}

/* Is the event one of the outcomes that an operator gives to resolve()? */
static bool
is_resolution(Event event)
{
	return event == ON_FOUND_SUCCEEDED || event == ON_FOUND_FAILED ||
		   event == ON_FOUND_NOT_APPLIED;
}

/* Return the effect's state, counting a lapsed lease as RECORD_UNKNOWN. */
RecordState
effect_state(const EffectCall *effect)
{
	return record_state_at(effect->turn.record.state, effect->progress.deadline,
						   effect->now);
}

static int
errdetail_transition(const EffectCall *effect)
{
	const Record *record = &effect->turn.record;

	if (!effect->turn.found)
		return errdetail("The key has not been started in this scope.");
	if (!record_is_outside(record))
		return errdetail("The key was not used for an outside effect.");
	if (effect->attempt != effect->progress.attempt)
		return errdetail("The current attempt is %d.",
						 effect->progress.attempt);
	return errdetail("Its state is \"%s\".",
					 record_state_name(effect_state(effect)));
}

pg_noreturn static void
refuse_transition(const EffectCall *effect)
{
	ereport(ERROR, errcode(ERRCODE_IDEMKEY_TRANSITION),
			errmsg("cannot %s attempt %d of idempotency key \"%s\"",
				   verbs[effect->event], effect->attempt,
				   key_to_cstring(effect->call.id.key)),
			errdetail_transition(effect));
}

/*
 * Take a turn at the effect's key, and load its record and other rows.  An
 * unused key gets a blank record in the state RECORD_NONE.  Raises an error if
 * the record has expired.
 */
static void
begin_call(EffectCall *effect)
{
	Turn *turn = &effect->turn;

	effect->call.is_outside = true;
	if (is_request(effect->event))
		once_admit(turn, &effect->call);
	else
		once_begin(turn, &effect->call,
				   is_resolution(effect->event) ? TO_OPERATE : TO_SETTLE);

	/* The turn may have waited, and a lease may have lapsed meanwhile. */
	effect->now = GetCurrentTimestamp();

	/*
	 * A missing Progress row also means that the record has expired: we may
	 * hold no key lock on a finished record, so purge can remove both rows at
	 * any moment.
	 */
	if (!turn->found)
	{
		turn->record = (Record){.operation = effect->call.operation};
		effect->progress.first_attempt_at = DT_NOBEGIN;
	}
	else if (turn->record.state == RECORD_EXPIRED ||
			 (record_is_outside(&turn->record) &&
			  !progress_find(&effect->call.id, SnapshotSelf,
							 &effect->progress)))
		refuse(REFUSAL_EXPIRED, &effect->call, NULL);

	if (record_is_unsettled(&turn->record))
		(void) outbox_find(&effect->call.id, &effect->entry);
}

/*
 * Compute the downstream key, the idempotency key that the worker sends to the
 * outside provider.  It is a version 8 UUID (RFC 9562), made from a digest of
 * the namespace, scope, key and number of failed attempts.
 *
 * Until an attempt fails, the result depends on nothing that a failover can
 * lose.  After a failure it has to change, because the provider may have cached
 * the error under the old downstream key.
 */
static pg_uuid_t
downstream_key_for(const RecordId *id, int failures)
{
	const char *namespace =
		idemkey_namespace[0] != '\0' ? idemkey_namespace : policy_namespace();
	const char *key = key_to_cstring(id->key);
	StringInfoData message;
	pg_uuid_t uuid;

	StaticAssertStmt(DIGEST_LENGTH == UUID_LEN, "a digest must fill a UUID");
	initStringInfo(&message);
	digest_add_text(&message, namespace, (int) strlen(namespace));
	digest_add_text(&message, VARDATA_ANY(id->scope),
					(int) VARSIZE_ANY_EXHDR(id->scope));
	digest_add_text(&message, key, (int) strlen(key));
	pq_sendint32(&message, failures);
	digest_compute(&message, uuid.data);

	uuid.data[6] = (uuid.data[6] & 0x0f) | 0x80;
	uuid.data[8] = (uuid.data[8] & 0x3f) | 0x80;
	return uuid;
}

/*
 * Update the Progress for a new attempt.  The worker acts on our commit, so the
 * commit must not be asynchronous.
 *
 * The attempt gets a new downstream key only if each earlier one has ended in
 * fail().  Otherwise one of them may have been applied, and a later fail() does
 * not disprove that: a provider that is down refuses without looking at the
 * key.  So the same downstream key must be sent again, even if the namespace
 * has changed.  resolve() ends that doubt, but for one more attempt we keep the
 * key.
 */
static void
begin_attempt(EffectCall *effect)
{
	Progress *progress = &effect->progress;

	if (progress->attempt == 0)
		progress->first_attempt_at = effect->now;
	if (progress->failures == progress->attempt)
		progress->downstream_key =
			downstream_key_for(&effect->call.id, progress->failures);
	if (progress->resolved)
		progress->failures = progress->attempt;
	if (effect->context != NULL)
		progress->context = effect->context;
	progress->attempt++;
	progress->failed = false;
	progress->resolved = false;
	durable_flush_commit();
}

/* Apply the event to the in-memory Progress, except for its deadline. */
static void
note_event(EffectCall *effect)
{
	Progress *progress = &effect->progress;

	if (effect->event == ON_START && effect->transition->next == RECORD_PENDING)
		begin_attempt(effect);
	else if (effect->event == ON_ENQUEUE)
		progress->downstream_key = downstream_key_for(&effect->call.id, 0);
	else if (effect->event == ON_FAIL || effect->event == ON_FAIL_FOR_NOW)
	{
		progress->failures++;
		progress->failed = true;
		progress->last_error = effect->outcome;
	}
	else if (effect->event == ON_ABANDON)
		progress->last_error = effect->outcome;
	else if (is_resolution(effect->event))
		progress->resolved = true;
}

/*
 * Return when to repeat an abandoned attempt.  If the budget ends sooner, that
 * is when the effect falls due, to be found dead.
 */
static TimestampTz
backoff_deadline(const EffectCall *effect)
{
	TimestampTz retry_at =
		effect->now + budget_backoff(effect->progress.attempt);
	TimestampTz end = budget_end(&effect->turn.record, &effect->progress);

	return Max(effect->now, Min(retry_at, end));
}

/*
 * Compute Progress.deadline for the state that the effect is entering: the end
 * of the lease, the time of the next attempt, now if an operator is needed, or
 * DT_NOEND if the outcome is final.
 */
static TimestampTz
next_deadline(const EffectCall *effect)
{
	RecordState next = effect->transition->next;
	const Policy *policy = policy_for(effect->turn.record.operation);
	const Interval *span = effect->span;

	if (next == RECORD_DONE || next == RECORD_FAILED)
		return DT_NOEND;
	if (next == RECORD_QUEUED)
		return effect->run_at;
	if (next == RECORD_PENDING && span == NULL)
		span = &policy->lease;
	if (next == RECORD_UNKNOWN && policy->retries_lapsed)
		return backoff_deadline(effect);
	if (next == RECORD_UNKNOWN || next == RECORD_DEAD || span == NULL)
		return effect->now;
	return time_after(effect->now, span);
}

/*
 * Bring an enqueued effect's row in the outbox up to date.  A dead effect keeps
 * its request, since resolve() may allow it another attempt.
 */
static void
save_entry(EffectCall *effect)
{
	RecordState state = effect->turn.record.state;
	OutboxEntry *entry = &effect->entry;

	if (record_is_finished(&effect->turn.record))
	{
		row_delete(TABLE_OUTBOX, &entry->tid);
		return;
	}
	entry->due_at = state == RECORD_DEAD ? DT_NOEND : effect->progress.deadline;
	entry->in_doubt = state == RECORD_UNKNOWN;
	outbox_write(entry, &effect->turn.record);
}

/*
 * Write the effect's new state to its record and its other rows.  We rewrite
 * the record even if only the lease has changed, because concurrent calls
 * detect an uncommitted change by probing the record.
 */
static void
save_transition(EffectCall *effect)
{
	Progress *progress = &effect->progress;
	Jsonb *result = NULL;

	note_event(effect);
	progress->deadline = next_deadline(effect);
	if (progress->deadline == DT_NOEND)
	{
		result = effect->outcome;
		progress->context = NULL;
		progress->last_error = NULL;
	}

	/*
	 * If an earlier record of this key was deleted manually, its other rows
	 * may have been left behind.
	 */
	if (!effect->turn.found)
		progress_delete(&effect->call.id);
	once_save(&effect->turn, effect->transition->next, result_pack(result, 0));
	progress_write(&effect->call.id, progress);
	if (effect->entry.request != NULL)
		save_entry(effect);
}

/* Set effect->transition, to NULL if the event is not allowed. */
static void
choose_transition(EffectCall *effect)
{
	TimestampTz retry_at = effect->event == ON_FAIL_FOR_NOW
							   ? time_after(effect->now, effect->span)
							   : effect->now;

	effect->transition = transition_for(&effect->turn.record, &effect->progress,
										effect->event, effect->now, retry_at);
}

/*
 * Apply effect->event to the effect, in one turn at its key.  Returns true if
 * anything changed, and false if the event needed no change, as when a report
 * is repeated.  Raises IK006 if the current state does not allow the event, or
 * if the event is about an attempt other than the current one.
 */
bool
effect_advance(EffectCall *effect)
{
	begin_call(effect);
	if (!is_request(effect->event) &&
		(!record_is_outside(&effect->turn.record) ||
		 effect->attempt != effect->progress.attempt))
		refuse_transition(effect);

	choose_transition(effect);
	if (effect->transition == NULL)
		refuse_transition(effect);
	if (effect->transition->next != UNCHANGED)
		save_transition(effect);
	once_end(&effect->turn);
	return effect->transition->next != UNCHANGED;
}

/*
 * Mark an effect whose lease has lapsed as in doubt, so that take() does not
 * meet it again.  Its state stays as it is, since its worker may yet extend the
 * lease.  The record is rewritten for the reason that save_transition() gives.
 */
static void
set_aside(EffectCall *effect)
{
	once_save(&effect->turn, effect->turn.record.state, result_pack(NULL, 0));
	effect->entry.in_doubt = true;
	outbox_write(&effect->entry, &effect->turn.record);
}

/*
 * Apply ON_START to an enqueued effect for take().  Returns RECORD_PENDING if
 * that began an attempt, and RECORD_DEAD or RECORD_UNKNOWN if we are the first
 * to find the effect so.  Where effect_advance() would wait or raise an error,
 * we return UNCHANGED, so that one effect cannot hold up those behind it.
 */
RecordState
effect_try_start(EffectCall *effect)
{
	Turn *turn = &effect->turn;
	const RecordId *id = &effect->call.id;
	RecordState found = UNCHANGED;

	if (once_try(turn, &effect->call) && record_is_unsettled(&turn->record) &&
		progress_find(id, SnapshotSelf, &effect->progress) &&
		outbox_find(id, &effect->entry))
	{
		effect->now = GetCurrentTimestamp();
		choose_transition(effect);
		found = effect->transition->next;
		if (found != UNCHANGED)
			save_transition(effect);
		else if (effect_state(effect) == RECORD_UNKNOWN &&
				 !effect->entry.in_doubt)
		{
			set_aside(effect);
			found = RECORD_UNKNOWN;
		}
	}
	once_end(turn);
	return found;
}
