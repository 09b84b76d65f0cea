/*
 * states.c
 *		The states of an effect outside the database, and the ways between them.
 *
 * The table below is the only place that says what may follow what.  The first
 * row that fits is taken, and an event that has none is refused.
 */
#include "postgres.h"

#include "ledger/policy.h"
#include "outside/states.h"

/* The facts, besides its state, that decide what becomes of an effect */
#define ALWAYS 0
#define DUE 0x01	  /* its deadline has passed */
#define LAPSED 0x02	  /* it is unknown because its lease ran out */
#define USED_UP 0x04  /* it has had max_attempts */
#define RETRIES 0x08  /* on_lapse is "retry" */
#define FAILED 0x10	  /* this attempt ended in fail() */
#define RESOLVED 0x20 /* resolve() has spoken of this attempt */

/* clang-format off */
static const Transition transitions[] = {
	{RECORD_NONE,      ON_START,             ALWAYS,            RECORD_PENDING,   "run"},

	{RECORD_PENDING,   ON_START,             ALWAYS,            UNCHANGED,        "wait"},
	{RECORD_PENDING,   ON_EXTEND,            ALWAYS,            RECORD_PENDING},
	{RECORD_PENDING,   ON_SUCCEED,           ALWAYS,            RECORD_DONE},
	{RECORD_PENDING,   ON_FAIL,              ALWAYS,            RECORD_FAILED},
	{RECORD_PENDING,   ON_FAIL_FOR_NOW,      USED_UP,           RECORD_DEAD},
	{RECORD_PENDING,   ON_FAIL_FOR_NOW,      ALWAYS,            RECORD_RETRYABLE},
	{RECORD_PENDING,   ON_ABANDON,           ALWAYS,            RECORD_UNKNOWN},

	/* An operator's word allows one attempt, even past the budget. */
	{RECORD_RETRYABLE, ON_START,             RESOLVED,          RECORD_PENDING,   "run"},
	{RECORD_RETRYABLE, ON_START,             USED_UP,           RECORD_DEAD,      "give_up"},
	{RECORD_RETRYABLE, ON_START,             DUE,               RECORD_PENDING,   "run"},
	{RECORD_RETRYABLE, ON_START,             ALWAYS,            UNCHANGED,        "wait"},
	{RECORD_RETRYABLE, ON_FAIL_FOR_NOW,      FAILED,            UNCHANGED},
	{RECORD_RETRYABLE, ON_FOUND_NOT_APPLIED, RESOLVED,          UNCHANGED},

	/* Until another attempt begins, this one's worker is still believed. */
	{RECORD_UNKNOWN,   ON_START,             RETRIES | USED_UP, RECORD_DEAD,      "give_up"},
	{RECORD_UNKNOWN,   ON_START,             RETRIES,           RECORD_PENDING,   "run"},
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

/* A key that is unused has a record in the state RECORD_NONE. */
const Transition *
transition_for(const Record *record, const Progress *progress, Event event,
			   TimestampTz now)
{
	const Policy *policy = policy_for(record->operation);
	RecordState state = record_state_at(record->state, progress->deadline, now);
	int facts = (progress->deadline <= now ? DUE : 0) |
				(state != record->state ? LAPSED : 0) |
				(progress->attempt >= policy->max_attempts ? USED_UP : 0) |
				(policy->retries_lapsed ? RETRIES : 0) |
				(progress->failed ? FAILED : 0) |
				(progress->resolved ? RESOLVED : 0);

	for (size_t i = 0; i < lengthof(transitions); i++)
	{
		const Transition *row = &transitions[i];

		if (row->state == state && row->event == event &&
			(row->facts & ~facts) == 0)
			return row;
	}
	return NULL;
}
