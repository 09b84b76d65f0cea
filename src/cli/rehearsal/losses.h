/*
 * losses.h
 *		Comparing each object before a deploy with the one that has its name
 *		after.
 */
#ifndef IDEMKEY_CLI_LOSSES_H
#define IDEMKEY_CLI_LOSSES_H

#include "cli/rehearsal/applied.h"

/*
 * Describe the objects whose OIDs are in an array, before a deploy's
 * SentScripts run.  Returns NULL if those cannot take anything away.
 */
extern char *losses_prepare(PGconn *session, const Array *scripts,
							const char *oids);

/* Observe what the objects have lost since. */
extern void losses_observe(PGconn *session, const AppliedDeploy *deploy,
						   const char *before);

#endif /* IDEMKEY_CLI_LOSSES_H */
