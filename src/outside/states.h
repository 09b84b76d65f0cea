/*
 * states.h
 *		The states of an effect outside the database, and the ways between them.
 */
#ifndef IDEMKEY_OUTSIDE_STATES_H
#define IDEMKEY_OUTSIDE_STATES_H

#include "ledger/progress.h"

typedef enum Event
{
	ON_START,
	ON_EXTEND,
	ON_SUCCEED,
	ON_FAIL,		 /* fail(), for good */
	ON_FAIL_FOR_NOW, /* fail() with a retry_after */
	ON_ABANDON,
	ON_FOUND_SUCCEEDED, /* these three are resolve() */
	ON_FOUND_FAILED,
	ON_FOUND_NOT_APPLIED,
} Event;

/* The next state of a transition that changes nothing */
#define UNCHANGED RECORD_NONE

typedef struct Transition
{
	RecordState state;
	Event event;
	int facts; /* that must all hold */
	RecordState next;
	const char *action; /* what start() answers */
} Transition;

extern const Transition *transition_for(const Record *record,
										const Progress *progress, Event event,
										TimestampTz now);

#endif /* IDEMKEY_OUTSIDE_STATES_H */
