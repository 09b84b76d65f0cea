/*
 * past.h
 *		Applying a schema, or a migration that is already deployed.
 */
#ifndef IDEMKEY_CLI_PAST_H
#define IDEMKEY_CLI_PAST_H

#include "cli/rehearsal/run.h"

/*
 * Apply as much of a script as can be applied.  The result has an error only
 * for a schema that the user can correct.  "session" is as for
 * run_with_remedy().
 */
extern ScriptRun past_apply(const SentScript *script, PGconn **session);

#endif /* IDEMKEY_CLI_PAST_H */
