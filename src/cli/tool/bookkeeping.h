/*
 * bookkeeping.h
 *		Telling a migration tool's own statements from those of its migrations.
 */
#ifndef IDEMKEY_CLI_BOOKKEEPING_H
#define IDEMKEY_CLI_BOOKKEEPING_H

#include "cli/tool/transcript.h"

/*
 * Set is_bookkeeping in each statement.  Also find the length of the
 * set-up.  The transcript must have a note.
 */
extern void bookkeeping_mark(Transcript *transcript);

#endif /* IDEMKEY_CLI_BOOKKEEPING_H */
