/*
 * skips.h
 *		Observing DDL that is skipped, since its object exists or is missing.
 */
#ifndef IDEMKEY_WATCH_SKIPS_H
#define IDEMKEY_WATCH_SKIPS_H

#include "nodes/nodes.h"

/* Does a statement drop or rename something? */
extern bool drops_or_renames(const Node *tree);

/* Call this before a utility statement runs. */
extern void skips_note(Node *statement, const char *text);

/*
 * Call this as an error is raised.  It adds an event for each statement that
 * catching the error will roll back.
 */
extern void skips_add_undone(void);

/*
 * Call this after a DO block.  It adds an event for each statement that an
 * error kept from starting, or that a test for the name of its own object did.
 */
extern void skips_note_block(const char *block, bool has_caught);

/* Call this before events_reset(). */
extern void skips_reset(void);

#endif /* IDEMKEY_WATCH_SKIPS_H */
