/*
 * reach.h
 *		Leaving out the part of a snapshot that no file can reach.
 */
#ifndef IDEMKEY_CLI_REACH_H
#define IDEMKEY_CLI_REACH_H

#include "cli/rehearsal/script.h"

/* "scripts" are all the SentScripts that will run.  One may be a snapshot. */
extern void reach_trim(const Array *scripts);

#endif /* IDEMKEY_CLI_REACH_H */
