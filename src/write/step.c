/*
 * step.c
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
#include "write/step.h"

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
step_state(const Step *step)
{
	return record_state_at(step->turn.record.state, step->progress.deadline,
						   step->now);
}

static int
errdetail_step(const Step *step)
{
	const Record *record = &step->turn.record;

	if (!step->turn.found)
		return errdetail("The key has not been started in this scope.");
	if (!record_is_outside(record))
		return errdetail("The key was not used for an outside effect.");
	if (step->attempt != step->progress.attempt)
		return errdetail("The current attempt is %d.", step->progress.attempt);
	return errdetail("Its state is \"%s\".",
					 record_state_name(step_state(step)));
}

pg_noreturn static void
refuse_step(const Step *step)
{
	ereport(ERROR, errcode(ERRCODE_IDEMKEY_TRANSITION),
			errmsg("cannot %s attempt %d of idempotency key \"%s\"",
				   verbs[step->event], step->attempt,
				   key_to_cstring(step->call.id.key)),
			errdetail_step(step));
}

static void
begin_step(Step *step)
{
	Turn *turn = &step->turn;

	step->call.is_outside = true;
	if (step->event == ON_START)
		once_admit(turn, &step->call);
	else
		once_begin(turn, &step->call,
				   is_resolution(step->event) ? TO_OPERATE : TO_SETTLE);

	/* The turn may have waited, and a lease may have lapsed meanwhile. */
	step->now = GetCurrentTimestamp();

	/* Without the key lock, a finished record can be purged at any moment. */
	if (!turn->found)
		turn->record = (Record){.operation = step->call.operation};
	else if (turn->record.state == RECORD_EXPIRED ||
			 (record_is_outside(&turn->record) &&
			  !progress_find(&step->call.id, SnapshotSelf, &step->progress)))
		refuse(REFUSAL_EXPIRED, &step->call, NULL);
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
begin_attempt(Step *step)
{
	Progress *progress = &step->progress;

	if (progress->attempt == 0 || progress->failed)
		progress->downstream_key =
			downstream_key_for(&step->call.id, progress->failures);
	if (step->context != NULL)
		progress->context = step->context;
	progress->attempt++;
	progress->failed = false;
	progress->resolved = false;
	durable_flush_commit();
}

static void
note_event(Step *step)
{
	Progress *progress = &step->progress;

	if (step->event == ON_START && step->transition->next == RECORD_PENDING)
		begin_attempt(step);
	else if (step->event == ON_FAIL || step->event == ON_FAIL_FOR_NOW)
	{
		progress->failures++;
		progress->failed = true;
		progress->last_error = step->outcome;
	}
	else if (step->event == ON_ABANDON)
		progress->last_error = step->outcome;
	else if (is_resolution(step->event))
		progress->resolved = true;
}

static TimestampTz
next_deadline(const Step *step)
{
	RecordState next = step->transition->next;
	const Interval *span = step->span;

	if (next == RECORD_DONE || next == RECORD_FAILED)
		return DT_NOEND;
	if (next == RECORD_PENDING && span == NULL)
		span = &policy_for(step->turn.record.operation)->lease;
	if (next == RECORD_UNKNOWN || next == RECORD_DEAD || span == NULL)
		return step->now;
	return time_after(step->now, span);
}

/* The record is rewritten even for a new lease: it is what rivals wait on. */
static void
save_step(Step *step)
{
	Progress *progress = &step->progress;
	Jsonb *result = NULL;

	note_event(step);
	progress->deadline = next_deadline(step);
	if (progress->deadline == DT_NOEND)
	{
		result = step->outcome;
		progress->context = NULL;
		progress->last_error = NULL;
	}

	/* Someone may have deleted an earlier record of this key by hand. */
	if (!step->turn.found)
		progress_delete(&step->call.id);
	once_save(&step->turn, step->transition->next, result_pack(result, 0));
	progress_write(&step->call.id, progress);
}

/* Says whether the step changed anything.  One that is not allowed is IK006. */
bool
step_take(Step *step)
{
	begin_step(step);
	if (step->event != ON_START && (!record_is_outside(&step->turn.record) ||
									step->attempt != step->progress.attempt))
		refuse_step(step);

	step->transition = transition_for(&step->turn.record, &step->progress,
									  step->event, step->now);
	if (step->transition == NULL)
		refuse_step(step);
	if (step->transition->next != UNCHANGED)
		save_step(step);
	once_end(&step->turn);
	return step->transition->next != UNCHANGED;
}
