/*
 * run.h
 *		Running a script once, in a new session, and observing what it does.
 */
#ifndef IDEMKEY_CLI_RUN_H
#define IDEMKEY_CLI_RUN_H

#include "cli/rehearsal/script.h"

/* What one statement did.  It is all zero if the statement did not complete. */
typedef struct Observation
{
	int commits; /* commits with writes, up to the statement's end */
	bool changed_rows;
	bool found_none; /* did a write or a query find no rows? */
	char *work;		 /* its locks, rewrites and scans in words, or NULL */
} Observation;

typedef struct ScriptRun
{
	const SentScript *script;
	Observation *seen; /* for each statement */
	int reached;	   /* number of statements that succeeded */
	int kept;		   /* number of those that were committed */
	char *error;	   /* NULL if it ran to the end */
	bool timed_out;	   /* if so, the server has been stopped */
	int commits;
} ScriptRun;

extern void run_set_time_limit(int seconds);

/* Run from statement "first" on.  For fatal_commit, see stage_session(). */
extern ScriptRun run_script(const SentScript *script, int first,
							int fatal_commit);

/* Run from a saved state, calling stage_provide() and retrying as needed. */
extern ScriptRun run_with_provisions(const SentScript *script, int state);
extern void run_free(ScriptRun *run);

/* These describe the statement that failed. */
extern int run_error_line(const ScriptRun *run);
extern char *run_failure(const ScriptRun *run);

#endif /* IDEMKEY_CLI_RUN_H */
