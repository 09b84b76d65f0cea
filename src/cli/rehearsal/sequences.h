/*
 * sequences.h
 *		Sequences whose next value a table already has.
 */
#ifndef IDEMKEY_CLI_SEQUENCES_H
#define IDEMKEY_CLI_SEQUENCES_H

#include "libpq-fe.h"

#include "cli/base/array.h"

/*
 * Call this before a deploy's SentScripts run.  It moves each sequence past the
 * values in its columns, so that the deploy is not blamed for an earlier one.
 */
extern void sequences_catch_up(PGconn *session, const Array *scripts);

/*
 * Observe those that a deploy's SentScripts have left behind.  Are there any?
 */
extern bool sequences_observe(PGconn *session, const Array *scripts);

#endif /* IDEMKEY_CLI_SEQUENCES_H */
