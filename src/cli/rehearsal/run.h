/*
 * run.h
 *		Running a script once, in a session of its own, and what it did there.
 */
#ifndef IDEMKEY_CLI_RUN_H
#define IDEMKEY_CLI_RUN_H

#include "cli/rehearsal/script.h"

/* Of one statement; all zero if it was not run to its end */
typedef struct Observation
{
	int commits; /* that wrote something, up to and within this statement */
	bool changed_rows;
	bool found_none; /* a write or a query in it met no row */
	char *work;		 /* its locks, rewrites and scans in words, or NULL */
} Observation;

typedef struct ScriptRun
{
	const SentScript *script;
	Observation *seen; /* for each statement */
	int reached;	   /* how many did not fail */
	int kept;		   /* and how many were not then rolled back */
	char *error;	   /* NULL if it ran to the end */
	bool timed_out;	   /* and the server has been stopped */
	int commits;
} ScriptRun;

extern void run_set_time_limit(int seconds);

/* Starts at the given statement.  fatal_commit is as for stage_session(). */
extern ScriptRun run_script(const SentScript *script, int first,
							int fatal_commit);

/* From a saved state, adding to that what the script turns out to assume */
extern ScriptRun run_with_provisions(const SentScript *script, int state);
extern void run_free(ScriptRun *run);

/* Of the statement that failed */
extern int run_error_line(const ScriptRun *run);
extern char *run_failure(const ScriptRun *run);

#endif /* IDEMKEY_CLI_RUN_H */
