/*
 * journal.h
 *		The journal in which Drizzle before 1.0 lists its migrations.
 */
#ifndef IDEMKEY_CLI_JOURNAL_H
#define IDEMKEY_CLI_JOURNAL_H

#include "cli/history/history.h"

/* Return the path of a history's journal, or NULL if it has none. */
extern const char *journal_of(const History *history);

/* Set deployed_when in the files, from the text of the deployed journal. */
extern void journal_date(const History *history, char *text);

/* Date the files by the journal on disk, and put them in its order. */
extern void journal_apply(History *history);

#endif /* IDEMKEY_CLI_JOURNAL_H */
