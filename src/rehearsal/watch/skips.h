/*
 * skips.h
 *		Observing DDL that is skipped, since its object exists or is missing.
 */
#ifndef IDEMKEY_WATCH_SKIPS_H
#define IDEMKEY_WATCH_SKIPS_H

#include "nodes/nodes.h"

/* Call this before a utility statement runs. */
extern void skips_note(Node *statement, const char *text);

/* Add an event for a statement that may not have run. */
extern void skips_add(const char *text);

/*
 * Call this after a DO block.  It adds an event for each statement that an
 * error kept from starting, or that a test for the name of its own object did.
 */
extern void skips_note_block(const char *block, bool has_caught);

/* Call this before events_reset(). */
extern void skips_reset(void);

#endif /* IDEMKEY_WATCH_SKIPS_H */
