/*
 * versions.h
 *		Matching a history's files with a snapshot's applied versions.
 */
#ifndef IDEMKEY_CLI_VERSIONS_H
#define IDEMKEY_CLI_VERSIONS_H

#include "cli/history/snapshot.h"

/*
 * Set is_applied in the files that the snapshot's database has run.  Returns
 * false if the snapshot has no version table for this history.
 */
extern bool versions_mark(History *history, const Snapshot *snapshot);

#endif /* IDEMKEY_CLI_VERSIONS_H */
