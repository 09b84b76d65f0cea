/*
 * new_code.h
 *		The trial of new code: statements that use what a deploy has created.
 */
#ifndef IDEMKEY_CLI_NEW_CODE_H
#define IDEMKEY_CLI_NEW_CODE_H

#include "cli/rehearsal/applied.h"

/*
 * "later" has the SentScripts of later deploys, which may create what a
 * function needs.  "known" has the messages of the errors that old code has
 * met.  This changes nothing but sequences.
 */
extern void new_code_try(PGconn *session, const AppliedDeploy *deploy,
						 const Array *later, Array *known);

#endif /* IDEMKEY_CLI_NEW_CODE_H */
