/*
 * applied.h
 *		A deploy whose files have each run once.
 */
#ifndef IDEMKEY_CLI_APPLIED_H
#define IDEMKEY_CLI_APPLIED_H

#include "cli/rehearsal/run.h"

typedef struct AppliedDeploy
{
	const Array *scripts; /* its SentScripts */
	Array runs;	  /* the first ScriptRun of each, as far as they have run */
	Array events; /* those of all the runs, in order */

	/*
	 * Might the real deploy write columns that we saw no write of?  A statement
	 * may have been left out, or have a loop that found no row.
	 */
	bool may_write_more;
} AppliedDeploy;

/* Add the next file's first run, even if that failed. */
extern void applied_add(AppliedDeploy *deploy, const ScriptRun *run);

/* Did a statement of the deploy create this object, or this column of it? */
extern bool applied_created(const AppliedDeploy *deploy, Oid oid, int column);

/* Run a query whose one parameter is the deploy's events_for_query(). */
extern PGresult *applied_query(PGconn *session, const AppliedDeploy *deploy,
							   const char *query);

/* Return the RunEvent whose position a query has given, as text. */
extern const RunEvent *applied_event(const AppliedDeploy *deploy,
									 const char *position);

#endif /* IDEMKEY_CLI_APPLIED_H */
