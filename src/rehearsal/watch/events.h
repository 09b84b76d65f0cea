/*
 * events.h
 *		The events since the last report.
 */
#ifndef IDEMKEY_WATCH_EVENTS_H
#define IDEMKEY_WATCH_EVENTS_H

#include "lib/stringinfo.h"

#include "compat.h"
#include "rehearsal/watch/event_kinds.h"

typedef struct WatchEvent
{
	const char *kind;
	Oid oid;
	int number;
	Oid other;
	const char *name; /* this and text may be NULL */
	const char *text;
} WatchEvent;

/* Memory that lasts until events_reset() */
extern MemoryContext events_context(void);

/* Add an event, unless there is an equal one. */
extern void event_add(WatchEvent event);

/* Append the events, as a JSON array. */
extern void events_write(StringInfo out);
extern void events_reset(void);

/* A table's name, with its schema, quoted as in SQL */
extern const char *table_identity(Oid relid);

#endif /* IDEMKEY_WATCH_EVENTS_H */
