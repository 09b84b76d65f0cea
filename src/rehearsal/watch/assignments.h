/*
 * assignments.h
 *		What a write's analysed tree says about the values that it stores.
 */
#ifndef IDEMKEY_WATCH_ASSIGNMENTS_H
#define IDEMKEY_WATCH_ASSIGNMENTS_H

#include "nodes/parsenodes.h"

/* Where the last write of a column took its value from */
typedef enum ValueSource
{
	VALUE_UNKNOWN,	/* it was not assigned */
	VALUE_CONSTANT, /* the statement's text, or the column's default */
	VALUE_ITSELF,	/* the old value, with no NULL in the expression */
	VALUE_LOOK_UP,	/* a subquery, with no NULL in the expression */
	VALUE_OTHER
} ValueSource;

/* Note a query that is about to run, if it writes. */
extern void assignments_note(const Query *query);
extern ValueSource assignment_source(Oid relid, AttrNumber column);

/*
 * Was it computed from its old value and a volatile function, as a salted hash
 * is?
 */
extern bool assignment_is_salted(Oid relid, AttrNumber column);

/* Call this before events_reset(). */
extern void assignments_reset(void);

#endif /* IDEMKEY_WATCH_ASSIGNMENTS_H */
