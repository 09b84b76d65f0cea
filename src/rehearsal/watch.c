/*
 * watch.c
 *		Hooks that observe a rehearsal's statements from inside their session.
 *
 * A procedure, or a concurrent index build, commits in the middle of a
 * statement, where no client can observe or stop it.  So "idemkey rehearse"
 * starts its sessions with idemkey_lint.rehearsal set, and only then do we
 * install these hooks:
 *
 * - If the setting is N > 0, the session is terminated just before its Nth
 *   commit that wrote something.  This simulates a crash.
 * - "SHOW idemkey_lint.observed" reports what has happened since it was last
 *   shown.  Unlike a query, SHOW takes no snapshot and needs no objects in the
 *   database.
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

#include "rehearsal/fence.h"
#include "rehearsal/full_scans.h"
#include "rehearsal/tables.h"
#include "rehearsal/transcript/transcript.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

#define NOT_REHEARSING (-1)

static int fatal_commit = NOT_REHEARSING;
static int commits;

/*
 * Start time of the statement in which the last transaction ended, or 0 once
 * the next statement has been parsed
 */
static TimestampTz ended_in;

/* Since the last report */
static bool truncating;
static bool rewrote_rows;
static List *targets; /* OIDs of the tables that queries tried to write */
static List *written; /* those in which a row was written */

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

/*
 * Did the query write any row?  es_processed omits rows written in a WITH
 * clause, so for those we use the statistics counters.
 */
static bool
found_rows(const QueryDesc *query)
{
	const EState *estate = query->estate;

	if (!query->plannedstmt->hasModifyingCTE)
		return estate->es_processed > 0;
	return has_been_written(estate->es_opened_result_relations) ||
		   has_been_written(estate->es_tuple_routing_result_relations);
}

/*
 * ExecutorEnd hook.  We leave out the writes of a foreign key's action, which
 * often finds no row and is not the migration's own statement.
 */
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
 * Build the report and reset the state.  Its fields are the number of commits
 * so far, whether any row changed, whether any write found no rows, and a
 * description of the work on tables.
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

/* The show hook.  One SHOW calls it several times, so we cache the report. */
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

/* Start-up of the library idemkey_lint.  Only rehearsal needs any. */
void
_PG_init(void)
{
	static char *observed;
	int hidden = GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE;

	DefineCustomIntVariable("idemkey_lint.rehearsal",
							"Internal: ends a rehearsal's session at a commit.",
							NULL, &fatal_commit, NOT_REHEARSING, NOT_REHEARSING,
							INT_MAX, PGC_SU_BACKEND, hidden, NULL, NULL, NULL);
	fence_init();
	transcript_init();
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
