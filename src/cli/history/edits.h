/*
 * edits.h
 *		Deployed files that have been deleted, renamed or reworded.
 */
#ifndef IDEMKEY_CLI_EDITS_H
#define IDEMKEY_CLI_EDITS_H

#include "cli/history/listing.h"

/* Note what the runner will make of each such file.  "listing" may be NULL. */
extern void edits_check(const History *history, const Listing *listing,
						const char *since);

#endif /* IDEMKEY_CLI_EDITS_H */
