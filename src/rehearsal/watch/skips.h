/*
 * skips.h
 *		Observing DDL that is passed over, since its object exists or is
 *missing.
 */
#ifndef IDEMKEY_WATCH_SKIPS_H
#define IDEMKEY_WATCH_SKIPS_H

#include "nodes/nodes.h"

/* Call this before a utility statement runs. */
extern void skips_note(Node *statement, const char *text);

/* Add an event for a statement that may not have run. */
extern void skips_add(const char *text);

/* Add one for each statement of a DO block that only an error can skip. */
extern void skips_add_guarded(const char *block);

#endif /* IDEMKEY_WATCH_SKIPS_H */
