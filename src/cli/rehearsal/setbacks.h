/*
 * setbacks.h
 *		Failures that fewer or plainer made-up rows got past.
 */
#ifndef IDEMKEY_CLI_SETBACKS_H
#define IDEMKEY_CLI_SETBACKS_H

#include "cli/rehearsal/applied.h"
#include "cli/report/observation.h"

typedef struct Setback
{
	ScriptRun run;
	bool is_certain; /* would it happen whatever the made-up values were? */
} Setback;

/*
 * Judge the failure of the deploy's last run, and add it to an Array of
 * Setbacks, which keeps one for each statement.  Returns whether it is certain.
 */
extern bool setbacks_add(Array *setbacks, const AppliedDeploy *deploy);

/*
 * Observe all but the failure of the statement that "fatal" failed at, if any.
 */
extern void setbacks_observe(const Array *setbacks, const ScriptRun *fatal);

/*
 * Observe that a run failed.  The circumstance, such as "in a new database",
 * may be empty.
 */
extern void observe_failure(const ScriptRun *run, Trial trial,
							ObservationKind kind, const char *circumstance);

#endif /* IDEMKEY_CLI_SETBACKS_H */
