/*
 * asked.h
 *		Comparing what each statement asks for with what the deploy has done.
 */
#ifndef IDEMKEY_CLI_ASKED_H
#define IDEMKEY_CLI_ASKED_H

#include "cli/rehearsal/applied.h"

/*
 * Observe the statements that were skipped or undone, and still had work to do.
 */
extern void asked_observe(PGconn *session, const AppliedDeploy *deploy);

#endif /* IDEMKEY_CLI_ASKED_H */
