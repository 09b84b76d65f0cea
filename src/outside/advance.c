/*
 * advance.c
 *		Taking an effect outside the database from one state to the next.
 *
 * A step is one turn at the key.  states.c decides where it leads, and this
 * file fences off stale attempts and keeps the books.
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
#include "outside/advance.h"

char *idemkey_namespace;

/* What each event asks of an attempt, for errors */
static const char *const verbs[] = {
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

static bool
is_resolution(Event event)
{
	return event == ON_FOUND_SUCCEEDED || event == ON_FOUND_FAILED ||
		   event == ON_FOUND_NOT_APPLIED;
}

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

static void
begin_call(EffectCall *effect)
{
	Turn *turn = &effect->turn;

	effect->call.is_outside = true;
	if (effect->event == ON_START)
		once_admit(turn, &effect->call);
	else
		once_begin(turn, &effect->call,
				   is_resolution(effect->event) ? TO_OPERATE : TO_SETTLE);

	/* The turn may have waited, and a lease may have lapsed meanwhile. */
	effect->now = GetCurrentTimestamp();

	/* Without the key lock, a finished record can be purged at any moment. */
	if (!turn->found)
		turn->record = (Record){.operation = effect->call.operation};
	else if (turn->record.state == RECORD_EXPIRED ||
			 (record_is_outside(&turn->record) &&
			  !progress_find(&effect->call.id, SnapshotSelf,
							 &effect->progress)))
		refuse(REFUSAL_EXPIRED, &effect->call, NULL);
}

/*
 * A version 8 UUID (RFC 9562).  It depends on nothing that a failover can lose,
 * until an attempt has failed, whose error the provider may have cached.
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
 * After an attempt that may have reached the provider, its downstream key must
 * be sent again, even if the namespace has changed since.
 */
static void
begin_attempt(EffectCall *effect)
{
	Progress *progress = &effect->progress;

	if (progress->attempt == 0 || progress->failed)
		progress->downstream_key =
			downstream_key_for(&effect->call.id, progress->failures);
	if (effect->context != NULL)
		progress->context = effect->context;
	progress->attempt++;
	progress->failed = false;
	progress->resolved = false;
	durable_flush_commit();
}

static void
note_event(EffectCall *effect)
{
	Progress *progress = &effect->progress;

	if (effect->event == ON_START && effect->transition->next == RECORD_PENDING)
		begin_attempt(effect);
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

static TimestampTz
next_deadline(const EffectCall *effect)
{
	RecordState next = effect->transition->next;
	const Interval *span = effect->span;

	if (next == RECORD_DONE || next == RECORD_FAILED)
		return DT_NOEND;
	if (next == RECORD_PENDING && span == NULL)
		span = &policy_for(effect->turn.record.operation)->lease;
	if (next == RECORD_UNKNOWN || next == RECORD_DEAD || span == NULL)
		return effect->now;
	return time_after(effect->now, span);
}

/* The record is rewritten even for a new lease: it is what rivals wait on. */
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

	/* Someone may have deleted an earlier record of this key by hand. */
	if (!effect->turn.found)
		progress_delete(&effect->call.id);
	once_save(&effect->turn, effect->transition->next, result_pack(result, 0));
	progress_write(&effect->call.id, progress);
}

/* Says whether the step changed anything.  One that is not allowed is IK006. */
bool
effect_advance(EffectCall *effect)
{
	begin_call(effect);
	if (effect->event != ON_START &&
		(!record_is_outside(&effect->turn.record) ||
		 effect->attempt != effect->progress.attempt))
		refuse_transition(effect);

	effect->transition = transition_for(&effect->turn.record, &effect->progress,
										effect->event, effect->now);
	if (effect->transition == NULL)
		refuse_transition(effect);
	if (effect->transition->next != UNCHANGED)
		save_transition(effect);
	once_end(&effect->turn);
	return effect->transition->next != UNCHANGED;
}
