/*
 * advance.h
 *		Taking an effect outside the database from one state to the next.
 */
#ifndef IDEMKEY_OUTSIDE_ADVANCE_H
#define IDEMKEY_OUTSIDE_ADVANCE_H

#include "once/once.h"
#include "outside/states.h"

/* The setting idemkey.namespace */
extern char *idemkey_namespace;

typedef struct EffectCall
{
	/* What the caller says.  Only the first two are always there. */
	Call call;
	Event event;
	int attempt;	/* that it speaks of */
	Interval *span; /* a lease, or the time until a retry */
	Jsonb *outcome; /* a result or an error */
	Jsonb *context;

	/* Filled in by effect_advance(), as things stand after it */
	const Transition *transition;
	Turn turn;
	Progress progress;
	TimestampTz now;
} EffectCall;

extern bool effect_advance(EffectCall *effect);
extern RecordState effect_state(const EffectCall *effect);

#endif /* IDEMKEY_OUTSIDE_ADVANCE_H */
