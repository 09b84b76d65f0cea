/*
 * states.c
 *		The state machine of an effect outside the database.
 *
 * The table below is the only definition of the allowed transitions.  The first
 * row that matches the state, the event and the conditions is taken.  An event
 * with no matching row is refused.  (cancel() is not an event: it closes a
 * queued effect's key just as it closes an unused one.)
 */
#include "postgres.h"

#include "ledger/policy.h"
#include "outside/budget.h"
#include "outside/states.h"

/* Bits of Transition.facts: the conditions that a transition can require */
#define ALWAYS 0
#define DUE 0x01	  /* the effect's deadline has passed */
#define LAPSED 0x02	  /* state is unknown because the lease ran out */
#define USED_UP 0x04  /* the budget ends before another attempt could begin */
#define RETRIES 0x08  /* the policy's on_lapse is "retry" */
#define FAILED 0x10	  /* the current attempt ended in fail() */
#define RESOLVED 0x20 /* resolve() was called for the current attempt */

/* The value of Transition.state that matches every state */
#define ANY_STATE ((RecordState) '*')

/* clang-format off */
static const Transition transitions[] = {
	{RECORD_NONE,      ON_START,             ALWAYS,            RECORD_PENDING,   "run"},
	{RECORD_NONE,      ON_ENQUEUE,           ALWAYS,            RECORD_QUEUED},
	{ANY_STATE,        ON_ENQUEUE,           ALWAYS,            UNCHANGED},

	{RECORD_QUEUED,    ON_START,             DUE,               RECORD_PENDING,   "run"},
	{RECORD_QUEUED,    ON_START,             ALWAYS,            UNCHANGED,        "wait"},

	{RECORD_PENDING,   ON_START,             ALWAYS,            UNCHANGED,        "wait"},
	{RECORD_PENDING,   ON_EXTEND,            ALWAYS,            RECORD_PENDING},
	{RECORD_PENDING,   ON_SUCCEED,           ALWAYS,            RECORD_DONE},
	{RECORD_PENDING,   ON_FAIL,              ALWAYS,            RECORD_FAILED},
	{RECORD_PENDING,   ON_FAIL_FOR_NOW,      USED_UP,           RECORD_DEAD},
	{RECORD_PENDING,   ON_FAIL_FOR_NOW,      ALWAYS,            RECORD_RETRYABLE},
	{RECORD_PENDING,   ON_ABANDON,           ALWAYS,            RECORD_UNKNOWN},

	/*
	 * After resolve() finds "not_applied", allow one attempt beyond the budget.
	 */
	{RECORD_RETRYABLE, ON_START,             RESOLVED,          RECORD_PENDING,   "run"},
	{RECORD_RETRYABLE, ON_START,             USED_UP,           RECORD_DEAD,      "give_up"},
	{RECORD_RETRYABLE, ON_START,             DUE,               RECORD_PENDING,   "run"},
	{RECORD_RETRYABLE, ON_START,             ALWAYS,            UNCHANGED,        "wait"},
	{RECORD_RETRYABLE, ON_FAIL_FOR_NOW,      FAILED,            UNCHANGED},
	{RECORD_RETRYABLE, ON_FOUND_NOT_APPLIED, RESOLVED,          UNCHANGED},

	/* A late worker may still report, as long as no new attempt has begun. */
	{RECORD_UNKNOWN,   ON_START,             RETRIES | USED_UP, RECORD_DEAD,      "give_up"},
	{RECORD_UNKNOWN,   ON_START,             RETRIES | DUE,     RECORD_PENDING,   "run"},
	{RECORD_UNKNOWN,   ON_START,             RETRIES,           UNCHANGED,        "wait"},
	{RECORD_UNKNOWN,   ON_START,             ALWAYS,            UNCHANGED,        "reconcile"},
	{RECORD_UNKNOWN,   ON_EXTEND,            LAPSED,            RECORD_PENDING},
	{RECORD_UNKNOWN,   ON_SUCCEED,           ALWAYS,            RECORD_DONE},
	{RECORD_UNKNOWN,   ON_FAIL,              ALWAYS,            RECORD_FAILED},
	{RECORD_UNKNOWN,   ON_FAIL_FOR_NOW,      USED_UP,           RECORD_DEAD},
	{RECORD_UNKNOWN,   ON_FAIL_FOR_NOW,      ALWAYS,            RECORD_RETRYABLE},
	{RECORD_UNKNOWN,   ON_ABANDON,           LAPSED,            RECORD_UNKNOWN},
	{RECORD_UNKNOWN,   ON_ABANDON,           ALWAYS,            UNCHANGED},
	{RECORD_UNKNOWN,   ON_FOUND_SUCCEEDED,   ALWAYS,            RECORD_DONE},
	{RECORD_UNKNOWN,   ON_FOUND_FAILED,      ALWAYS,            RECORD_FAILED},
	{RECORD_UNKNOWN,   ON_FOUND_NOT_APPLIED, ALWAYS,            RECORD_RETRYABLE},

	{RECORD_DEAD,      ON_START,             ALWAYS,            UNCHANGED,        "give_up"},
	{RECORD_DEAD,      ON_FAIL_FOR_NOW,      FAILED,            UNCHANGED},
	{RECORD_DEAD,      ON_FOUND_SUCCEEDED,   ALWAYS,            RECORD_DONE},
	{RECORD_DEAD,      ON_FOUND_FAILED,      ALWAYS,            RECORD_FAILED},
	{RECORD_DEAD,      ON_FOUND_NOT_APPLIED, ALWAYS,            RECORD_RETRYABLE},

	{RECORD_DONE,      ON_START,             ALWAYS,            UNCHANGED,        "replay"},
	{RECORD_DONE,      ON_SUCCEED,           ALWAYS,            UNCHANGED},
	{RECORD_DONE,      ON_FOUND_SUCCEEDED,   RESOLVED,          UNCHANGED},

	{RECORD_FAILED,    ON_START,             ALWAYS,            UNCHANGED,        "replay"},
	{RECORD_FAILED,    ON_FAIL,              ALWAYS,            UNCHANGED},
	{RECORD_FAILED,    ON_FOUND_FAILED,      RESOLVED,          UNCHANGED},
};
/* clang-format on */

/*
 * Return the transition that "event" causes at the time "now", or NULL if the
 * event is not allowed.  For an unused key, pass a record in the state
 * RECORD_NONE.  "retry_at" is the earliest time that the event leaves for
 * another attempt.
 */
const Transition *
transition_for(const Record *record, const Progress *progress, Event event,
			   TimestampTz now, TimestampTz retry_at)
{
	RecordState state = record_state_at(record->state, progress->deadline, now);
	int facts = (progress->deadline <= now ? DUE : 0) |
				(state != record->state ? LAPSED : 0) |
				(retry_at >= budget_end(record, progress) ? USED_UP : 0) |
				(policy_for(record->operation)->retries_lapsed ? RETRIES : 0) |
				(progress->failed ? FAILED : 0) |
				(progress->resolved ? RESOLVED : 0);

	for (size_t i = 0; i < lengthof(transitions); i++)
	{
		const Transition *row = &transitions[i];

		if ((row->state == state || row->state == ANY_STATE) &&
			row->event == event && (row->facts & ~facts) == 0)
			return row;
	}
	return NULL;
}
