/*
 * watch.c
 *		What the statements of a rehearsal do, as their own session sees it.
 *
 * A procedure, or an index that is built concurrently, commits in the middle of
 * a statement.  No client can look at it there, or stop it there.  So "idemkey
 * rehearse" starts its sessions with idemkey_lint.rehearsal set, and only then
 *is anything here installed:
 *
 * - The session ends just before the commit of that number, counting those that
 *	 wrote.  With zero it goes on.
 * - "SHOW idemkey_lint.observed" tells what has happened since it was last
 *shown. Unlike a query it takes no snapshot, and needs nothing in the database.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parsetree.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "rehearsal/full_scans.h"
#include "rehearsal/tables.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

#define NOT_REHEARSING (-1)

static int fatal_commit = NOT_REHEARSING;
static int commits;

/* The statement that the last transaction ended in, until the next is parsed */
static TimestampTz ended_in;

/* Since the last report */
static bool truncating;
static bool rewrote_rows;
static List *targets; /* the OIDs of the tables that queries set out to write */
static List *written; /* and of those in which they wrote a row */

static post_parse_analyze_hook_type next_post_parse_analyze;
static ExecutorEnd_hook_type next_executor_end;

static void
watch_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT && !proc_exit_inprogress)
	{
		if (TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
			++commits == fatal_commit)
			ereport(FATAL, errcode(ERRCODE_CRASH_SHUTDOWN),
					errmsg("terminating connection to rehearse a crash"));
		rewrote_rows |= tables_note_work(truncating);
	}
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
	{
		tables_note_transaction_end();
		ended_in = GetCurrentStatementStartTimestamp();
	}
}

static void
watch_statement(ParseState *state, Query *query, JumbleState *jumble)
{
	if (ended_in != 0 && ended_in != GetCurrentStatementStartTimestamp())
		tables_reset_counts();
	ended_in = 0;
	truncating |= query->utilityStmt && IsA(query->utilityStmt, TruncateStmt);

	if (next_post_parse_analyze != NULL)
		next_post_parse_analyze(state, query, jumble);
}

static bool
has_been_written(List *results)
{
	ListCell *cell;

	foreach (cell, results)
	{
		Datum relid = ObjectIdGetDatum(RelationGetRelid(
			((ResultRelInfo *) lfirst(cell))->ri_RelationDesc));

		if (DatumGetInt64(
				DirectFunctionCall1(pg_stat_get_xact_tuples_inserted, relid)) ||
			DatumGetInt64(
				DirectFunctionCall1(pg_stat_get_xact_tuples_updated, relid)) ||
			DatumGetInt64(
				DirectFunctionCall1(pg_stat_get_xact_tuples_deleted, relid)))
			return true;
	}
	return false;
}

/* The executor does not count the rows that are written in a WITH clause. */
static bool
found_rows(const QueryDesc *query)
{
	const EState *estate = query->estate;

	if (!query->plannedstmt->hasModifyingCTE)
		return estate->es_processed > 0;
	return has_been_written(estate->es_opened_result_relations) ||
		   has_been_written(estate->es_tuple_routing_result_relations);
}

/* A foreign key's action, which often finds no row, is not the migration's. */
static void
watch_query(QueryDesc *query)
{
	const PlannedStmt *plan = query->plannedstmt;

	if (plan->resultRelations != NIL && !InNoForceRLSOperation())
	{
		Oid relid =
			rt_fetch(linitial_int(plan->resultRelations), plan->rtable)->relid;
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		targets = list_append_unique_oid(targets, relid);
		if (found_rows(query))
			written = list_append_unique_oid(written, relid);
		MemoryContextSwitchTo(caller);
	}
	tables_note_scans(full_scans_of(query->planstate));
	next_executor_end(query);
}

/*
 * The commits so far, whether any row was changed, whether any write found
 * none, and the work in words
 */
static const char *
take_report(void)
{
	StringInfoData report;

	rewrote_rows |= tables_note_work(truncating);
	initStringInfo(&report);
	appendStringInfo(&report, "%d %d %d ", commits,
					 rewrote_rows || written != NIL,
					 list_length(written) < list_length(targets));
	tables_describe_work(&report);

	truncating = rewrote_rows = false;
	list_free(targets);
	list_free(written);
	targets = written = NIL;
	return report.data;
}

/* One SHOW asks several times. */
static const char *
show_observed(void)
{
	static TimestampTz asked_in;
	static const char *report;

	if (asked_in != GetCurrentStatementStartTimestamp())
		report = MemoryContextStrdup(TopMemoryContext, take_report());
	asked_in = GetCurrentStatementStartTimestamp();
	return report;
}

/* The start-up of the library idemkey_lint.  The linter itself needs none. */
void
_PG_init(void)
{
	static char *observed;
	int hidden = GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE;

	DefineCustomIntVariable("idemkey_lint.rehearsal",
							"Internal: ends a rehearsal's session at a commit.",
							NULL, &fatal_commit, NOT_REHEARSING, NOT_REHEARSING,
							INT_MAX, PGC_SU_BACKEND, hidden, NULL, NULL, NULL);
	if (fatal_commit == NOT_REHEARSING)
		return;

	DefineCustomStringVariable(
		"idemkey_lint.observed", "Internal: shows what a rehearsal has done.",
		NULL, &observed, "", PGC_INTERNAL, hidden, NULL, NULL, show_observed);
	RegisterXactCallback(watch_transaction, NULL);
	next_post_parse_analyze = post_parse_analyze_hook;
	post_parse_analyze_hook = watch_statement;
	next_executor_end =
		ExecutorEnd_hook != NULL ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = watch_query;
}
