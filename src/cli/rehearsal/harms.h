/*
 * harms.h
 *		The harm that a deploy's events show by themselves.
 */
#ifndef IDEMKEY_CLI_HARMS_H
#define IDEMKEY_CLI_HARMS_H

#include "cli/rehearsal/applied.h"

/*
 * Observe long locks, and writes that damage values or that row security stops.
 */
extern void harms_observe(const AppliedDeploy *deploy);

#endif /* IDEMKEY_CLI_HARMS_H */
