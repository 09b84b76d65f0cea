/*
 * advance.h
 *		Moving an effect outside the database from one state to the next.
 */
#ifndef IDEMKEY_OUTSIDE_ADVANCE_H
#define IDEMKEY_OUTSIDE_ADVANCE_H

#include "ledger/outbox.h"
#include "once/once.h"
#include "outside/states.h"

/* The setting idemkey.namespace */
extern char *idemkey_namespace;

/* One event of one effect, such as a call of start() or succeed() */
typedef struct EffectCall
{
	/* Input.  "call" and "event" are required; the rest depend on the event. */
	Call call;
	Event event;
	int attempt;	/* the attempt that the caller is reporting on */
	Interval *span; /* a lease, or the time until a retry */
	Jsonb *outcome; /* a result or an error */
	Jsonb *context;
	TimestampTz run_at; /* when an enqueued effect falls due */

	/*
	 * The effect's row in the outbox; its request is NULL if there is none.
	 * This is input for ON_ENQUEUE, and otherwise output.
	 */
	OutboxEntry entry;

	/* Output of effect_advance(): the transition taken, and the new state */
	const Transition *transition;
	Turn turn;
	Progress progress;
	TimestampTz now; /* read after any wait for the key */
} EffectCall;

extern bool effect_advance(EffectCall *effect);
extern RecordState effect_try_start(EffectCall *effect);
extern RecordState effect_state(const EffectCall *effect);

#endif /* IDEMKEY_OUTSIDE_ADVANCE_H */
