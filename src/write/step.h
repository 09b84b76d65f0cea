/*
 * step.h
 *		Taking an effect outside the database from one state to the next.
 */
#ifndef IDEMKEY_STEP_H
#define IDEMKEY_STEP_H

#include "write/once.h"
#include "write/states.h"

/* The setting idemkey.namespace */
extern char *idemkey_namespace;

typedef struct Step
{
	/* What the caller says.  Only the first two are always there. */
	Call call;
	Event event;
	int attempt;	/* that it speaks of */
	Interval *span; /* a lease, or the time until a retry */
	Jsonb *outcome; /* a result or an error */
	Jsonb *context;

	/* Filled in by step_take(), as things stand after it */
	const Transition *transition;
	Turn turn;
	Progress progress;
	TimestampTz now;
} Step;

extern bool step_take(Step *step);
extern RecordState step_state(const Step *step);

#endif /* IDEMKEY_STEP_H */
