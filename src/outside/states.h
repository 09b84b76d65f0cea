/*
 * states.h
 *		The state machine of an effect outside the database.
 */
#ifndef IDEMKEY_OUTSIDE_STATES_H
#define IDEMKEY_OUTSIDE_STATES_H

#include "ledger/progress.h"

/* What happens to an effect.  Each event is a call of an SQL function. */
typedef enum Event
{
	ON_ENQUEUE,
	ON_START, /* start(), or take() */
	ON_EXTEND,
	ON_SUCCEED,
	ON_FAIL,		 /* fail() without a retry_after */
	ON_FAIL_FOR_NOW, /* fail() with a retry_after */
	ON_ABANDON,
	ON_FOUND_SUCCEEDED, /* resolve(), with each of its three outcomes */
	ON_FOUND_FAILED,
	ON_FOUND_NOT_APPLIED,
} Event;

/* The value of Transition.next for a transition that changes nothing */
#define UNCHANGED RECORD_NONE

/*
 * In "state", if "event" occurs and "facts" hold, the effect moves to "next".
 */
typedef struct Transition
{
	RecordState state;
	Event event;
	int facts; /* conditions that must all hold; see states.c */
	RecordState next;
	const char *action; /* what start() tells the worker to do */
} Transition;

extern const Transition *transition_for(const Record *record,
										const Progress *progress, Event event,
										TimestampTz now, TimestampTz retry_at);

#endif /* IDEMKEY_OUTSIDE_STATES_H */
