/*
 * bookkeeping.h
 *		Telling a migration tool's own statements from those of its migrations.
 */
#ifndef IDEMKEY_CLI_BOOKKEEPING_H
#define IDEMKEY_CLI_BOOKKEEPING_H

#include "cli/tool/transcript.h"

/*
 * Set is_bookkeeping in each statement.  Returns how many statements at the
 * start are the tool's set-up.  The transcript must have a note.
 */
extern int bookkeeping_mark(const Transcript *transcript);

#endif /* IDEMKEY_CLI_BOOKKEEPING_H */
