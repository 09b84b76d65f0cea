/*
 * run.h
 *		Running a script once, in a new session, and observing what it does.
 */
#ifndef IDEMKEY_CLI_RUN_H
#define IDEMKEY_CLI_RUN_H

#include "cli/rehearsal/events.h"
#include "cli/rehearsal/server_error.h"

/* What the server says that a statement did, besides its RunEvents */
typedef struct StatementReport
{
	int commits; /* commits with writes, up to the statement's end */
	bool is_uncommitted;
	bool wrote_rows;
	bool changed_values; /* writing equal values is no change */
	bool computes;		 /* did an update store anything but constants? */
	bool found_none;	 /* did a write or a query find no rows? */
	const char *work;	 /* its locks, rewrites and scans in words */
} StatementReport;

typedef struct ScriptRun
{
	const SentScript *script;
	int reached;		/* number of statements that succeeded */
	int kept;			/* number of those that were committed */
	ServerError *error; /* NULL if it ran to the end */
	bool timed_out;		/* if so, the server has been stopped */

	/* Only with RunPlan.with_reports */
	StatementReport *reports; /* for each statement that succeeded */
	Array events;			  /* also those of the one that failed */
	int commits;
	bool changed_values; /* has any statement? */
} ScriptRun;

/* How to run a script */
typedef struct RunPlan
{
	int first;		  /* the statement to start at */
	int fatal_commit; /* see stage_session() */
	bool with_reports;
} RunPlan;

/* Removes the cause of a run's error, if it can, and says whether it has. */
typedef bool (*Remedy)(const ScriptRun *run);

extern void run_set_time_limit(int seconds);

extern ScriptRun run_script(const SentScript *script, RunPlan plan);

/*
 * Run unwatched.  After a remedy, which may be NULL, go on from the last
 * commit. If "shared" is given, it passes a session on to the next call where
 * that is safe.  It starts as NULL, and the caller closes what it has at the
 * end.
 */
extern ScriptRun run_with_remedy(const SentScript *script, Remedy remedy,
								 PGconn **shared);

/*
 * Run a script of one transaction in an open session, unwatched, and leave out
 * its COMMIT.  The caller must roll back.
 */
extern ScriptRun run_uncommitted(const SentScript *script, PGconn *session);

/* Run SentScripts that are known to work. */
extern void run_known_good(const Array *scripts);

/* Say why a statement that succeeded shows nothing, or return NULL. */
extern const char *run_why_idle(const ScriptRun *run, int index);

/* Was it stopped at its fatal commit, or as it went to change the cluster? */
extern bool run_was_cut(const ScriptRun *run);
extern bool run_needs_cluster(const ScriptRun *run);

/* These describe the statement that failed. */
extern SentStatement *run_failed_statement(const ScriptRun *run);
extern int run_error_line(const ScriptRun *run);
extern char *run_error_place(const ScriptRun *run); /* as FILE:LINE */
extern char *run_failure(const ScriptRun *run);

#endif /* IDEMKEY_CLI_RUN_H */
