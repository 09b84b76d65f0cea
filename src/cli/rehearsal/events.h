/*
 * events.h
 *		What the server reports that a statement did.
 *
 * An event is a plain fact, such as that an object was dropped.  The trials
 * work out their observations from events.
 */
#ifndef IDEMKEY_CLI_EVENTS_H
#define IDEMKEY_CLI_EVENTS_H

#include "cli/rehearsal/script.h"
#include "rehearsal/watch/event_kinds.h"

/* event_kinds.h says what each kind has in the first six. */
typedef struct RunEvent
{
	const char *kind;
	Oid oid;
	int number;
	Oid other;
	const char *name;
	const char *text;
	const SentScript *script;
	const SentStatement *statement;
} RunEvent;

/* Append the RunEvents of a JSON array that the server sent for a statement. */
extern void events_read(Array *events, const Json *list,
						const SentScript *script, int index);

static inline bool
event_is(const RunEvent *event, const char *kind)
{
	return strcmp(event->kind, kind) == 0;
}

/*
 * Return the first RunEvent of a kind with this OID and number, or NULL.  If a
 * statement is given, it must be that statement's.
 */
extern const RunEvent *events_find(const Array *events, const char *kind,
								   Oid oid, int number,
								   const SentStatement *statement);

/* Is any RunEvent of this kind? */
extern bool events_have(const Array *events, const char *kind);

/*
 * Describe RunEvents for a query, as JSON.  Each has its position as "n", and
 * "computes" if its statement changes data.
 */
extern char *events_for_query(const Array *events);

#endif /* IDEMKEY_CLI_EVENTS_H */
