/*
 * watch.c
 *		Hooks that observe a rehearsal's statements from inside their session.
 *
 * No client can see what a function, a trigger or dynamic SQL does, or stop a
 * procedure between its commits.  So the command starts its sessions with
 * idemkey_lint.rehearsal set, and only then do we install these hooks:
 *
 * - If the setting is N > 0, the session is terminated just before its Nth
 *   commit that wrote something.  This simulates a crash.
 * - "SHOW idemkey_lint.observed" reports what has happened since it was last
 *   shown, as JSON.  Unlike a query, SHOW takes no snapshot and needs no
 *   objects in the database.  Nothing is recorded until it is first shown.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_attrdef.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "rehearsal/fence.h"
#include "rehearsal/transcript/transcript.h"
#include "rehearsal/watch/assignments.h"
#include "rehearsal/watch/errors.h"
#include "rehearsal/watch/events.h"
#include "rehearsal/watch/full_scans.h"
#include "rehearsal/watch/skips.h"
#include "rehearsal/watch/tables.h"
#include "rehearsal/watch/writes.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

#define NOT_REHEARSING (-1)

static int fatal_commit = NOT_REHEARSING;
static int commits;

/* False until the first report, and while we do work of our own */
static bool is_recording;

/*
 * Start time of the statement in which the last transaction ended, or 0 once
 * the next statement has been parsed
 */
static TimestampTz ended_in;

/* The innermost running statement for which is_ddl() holds, or NULL */
static const Node *running;

/* Since the last report */
static bool ran_query; /* or since the tables were last looked at */
static bool rewrote_rows;

static object_access_hook_type next_object_access;
static post_parse_analyze_hook_type next_post_parse_analyze;
static ProcessUtility_hook_type next_process_utility;
static ExecutorStart_hook_type next_executor_start;
static ExecutorEnd_hook_type next_executor_end;

/* An extension's script is not the migration's own work. */
static bool
is_watching(void)
{
	return is_recording && !creating_extension;
}

/* Is the running query the migration's, and not a foreign key's or DDL's? */
static bool
is_own_query(void)
{
	return is_watching() && running == NULL && !InNoForceRLSOperation();
}

/*
 * Note the locks and passes since the last look, as the running DDL's if any.
 */
static void
look_at_tables(void)
{
	rewrote_rows |= tables_note_work(running);
	ran_query = false;
}

/* Count commits, and end the session at the fatal one. */
static void
watch_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT && !proc_exit_inprogress)
	{
		if (TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
			++commits == fatal_commit)
			ereport(FATAL, errcode(ERRCODE_CRASH_SHUTDOWN),
					errmsg("terminating connection to rehearse a crash"));
		if (is_recording && (ran_query || running != NULL))
			look_at_tables();
	}
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
	{
		tables_note_transaction_end();
		ended_in = GetCurrentStatementStartTimestamp();
	}
}

/* The outermost error context callback.  It adds nothing to the error. */
static void
watch_error(void *arg)
{
	MemoryContext caller;
	ErrorData *error;

	if (!is_watching() || !IsTransactionState())
		return;
	caller = MemoryContextSwitchTo(events_context());
	error = CopyErrorData();
	MemoryContextSwitchTo(caller);
	is_recording = false;
	if (error->elevel == ERROR)
		errors_note(error, running);
	is_recording = true;
	FreeErrorData(error);
}

/* post_parse_analyze_hook */
static void
watch_statement(ParseState *state, Query *query, JumbleState *jumble)
{
	static ErrorContextCallback outermost = {NULL, watch_error};

	/* The stack is empty at a client's statement, and again after an error. */
	if (error_context_stack == NULL)
		error_context_stack = &outermost;

	if (ended_in != 0 && ended_in != GetCurrentStatementStartTimestamp())
		tables_reset_counts();
	ended_in = 0;

	if (is_own_query())
		assignments_note(query);
	if (next_post_parse_analyze != NULL)
		next_post_parse_analyze(state, query, jumble);
}

/* The server's own changes, as when it rebuilds an index, are left out. */
static void
watch_object(ObjectAccessType access, Oid catalog, Oid oid, int column,
			 void *arg)
{
	const char *kind = NULL;

	if (access == OAT_POST_CREATE &&
		!((ObjectAccessPostCreate *) arg)->is_internal)
		kind = EVENT_CREATED;
	else if (access == OAT_POST_ALTER &&
			 !((ObjectAccessPostAlter *) arg)->is_internal)
		kind = EVENT_ALTERED;
	else if (access == OAT_DROP && !(((ObjectAccessDrop *) arg)->dropflags &
									 PERFORM_DELETION_INTERNAL))
		kind = EVENT_DROPPED;

	/*
	 * A default comes with the OID and number of its column, which is not new.
	 */
	if (kind != NULL && catalog != AttrDefaultRelationId && is_watching())
	{
		event_add((WatchEvent){kind, oid, column, catalog});
		if (catalog == RelationRelationId && stores_query(running))
			event_add((WatchEvent){EVENT_ASSIGNED, oid});
	}
	if (next_object_access != NULL)
		next_object_access(access, catalog, oid, column, arg);
}

/* Not every version calls watch_object() when row security is switched off. */
static void
note_row_security(const AlterTableStmt *statement)
{
	foreach_ptr (const AlterTableCmd, command, statement->cmds)
		if (command->subtype == AT_DisableRowSecurity ||
			command->subtype == AT_NoForceRowSecurity)
			event_add((WatchEvent){
				EVENT_UNSECURED,
				RangeVarGetRelid(statement->relation, NoLock, true)});
}

/* Does a utility statement work by itself, and not by running queries? */
static bool
is_ddl(const Node *tree)
{
	switch (nodeTag(tree))
	{
		case T_CallStmt:
		case T_CopyStmt:
		case T_DoStmt:
		case T_ExecuteStmt:
		case T_ExplainStmt:
		case T_TransactionStmt:
		case T_VariableSetStmt:
		case T_VariableShowStmt:
			return false;
		default:
			return true;
	}
}

/* Return a statement's own part of the text that it came in. */
static char *
text_of(const PlannedStmt *plan, const char *text)
{
	text += Max(plan->stmt_location, 0);
	return plan->stmt_len > 0 ? pnstrdup(text, plan->stmt_len) : pstrdup(text);
}

/* ProcessUtility_hook.  It keeps track of the DDL that is running. */
static void
watch_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
			  ProcessUtilityContext context, ParamListInfo parameters,
			  QueryEnvironment *environment, DestReceiver *destination,
			  QueryCompletion *completion)
{
	Node *tree = plan->utilityStmt;
	bool is_noted =
		is_watching() && context != PROCESS_UTILITY_SUBCOMMAND && is_ddl(tree);
	const Node *outer = running;

	if (is_noted)
	{
		if (ran_query)
			look_at_tables();
		running = tree;
		skips_note(tree, text_of(plan, text));
		if (IsA(tree, AlterTableStmt))
			note_row_security((AlterTableStmt *) tree);
	}
	else if (IsA(tree, CopyStmt))
		ran_query = true;

	PG_TRY();
	{
		next_process_utility(plan, text, read_only_tree, context, parameters,
							 environment, destination, completion);
		if (is_noted)
			look_at_tables();
	}
	PG_FINALLY();
	{
		running = outer;
	}
	PG_END_TRY();

	if (is_watching() && context == PROCESS_UTILITY_TOPLEVEL &&
		IsA(tree, DoStmt))
	{
		is_recording = false;
		skips_note_block(text_of(plan, text), errors_any());
		is_recording = true;
	}
}

/*
 * Does a query write as part of the migration?  A foreign key's action does
 * not.
 */
static bool
is_own_write(const QueryDesc *query)
{
	return is_watching() && query->plannedstmt->resultRelations != NIL &&
		   !InNoForceRLSOperation();
}

/* ExecutorStart_hook */
static void
watch_query_start(QueryDesc *query, int flags)
{
	if (is_own_write(query))
		writes_begin(query);
	next_executor_start(query, flags);
}

static PlanOrigin
origin_of(const QueryDesc *query)
{
	if (running != NULL && !stores_query(running))
		return PLAN_OF_VALIDATION;
	return query->sourceText == debug_query_string &&
				   list_length(query->plannedstmt->relationOids) > 1
			   ? PLAN_OF_JOIN
			   : PLAN_OF_OTHER;
}

/* ExecutorEnd_hook */
static void
watch_query_end(QueryDesc *query)
{
	if (is_watching())
	{
		PlanOrigin origin = origin_of(query);

		ran_query = true;
		tables_note_scans(full_scans_of(query->planstate), origin);
		foreach_ptr (const RangeTblEntry, table, query->plannedstmt->rtable)
			if (table->rtekind == RTE_RELATION &&
				table->relid >= FirstNormalObjectId &&
				origin != PLAN_OF_VALIDATION && !InNoForceRLSOperation())
				event_add((WatchEvent){EVENT_READ, table->relid});
	}
	if (is_own_write(query))
	{
		is_recording = false;
		writes_end(query);
		is_recording = true;
	}
	next_executor_end(query);
}

static void
append_flag(StringInfo json, const char *key, bool value)
{
	appendStringInfo(json, ",\"%s\":%s", key, value ? "true" : "false");
}

/* Build the report, and forget what it says. */
static const char *
take_report(void)
{
	StringInfoData report;
	WriteSummary writes;

	if (!is_recording)
		tables_list();
	else if (ran_query)
		look_at_tables();
	is_recording = false;
	writes = writes_report();
	errors_report();

	initStringInfo(&report);
	appendStringInfo(&report, "{\"commits\":%d", commits);
	append_flag(&report, "wrote_rows", rewrote_rows || writes.wrote_rows);
	append_flag(&report, "changed_values",
				rewrote_rows || writes.changed_values);
	append_flag(&report, "computes", writes.computes);
	append_flag(&report, "found_none", writes.found_none);
	appendStringInfoString(&report, ",\"work\":");
	escape_json(&report, tables_describe_work());
	appendStringInfoString(&report, ",\"events\":");
	events_write(&report);
	appendStringInfoChar(&report, '}');

	rewrote_rows = false;
	assignments_reset();
	skips_reset();
	events_reset();
	is_recording = true;
	return report.data;
}

/* The show hook.  One SHOW calls it several times, so we cache the report. */
static const char *
show_observed(void)
{
	static TimestampTz asked_in;
	static const char *report;

	if (asked_in != GetCurrentStatementStartTimestamp())
		report = MemoryContextStrdup(events_context(), take_report());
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
	next_object_access = object_access_hook;
	object_access_hook = watch_object;
	next_post_parse_analyze = post_parse_analyze_hook;
	post_parse_analyze_hook = watch_statement;
	next_process_utility = ProcessUtility_hook != NULL
							   ? ProcessUtility_hook
							   : standard_ProcessUtility;
	ProcessUtility_hook = watch_utility;
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook
													 : standard_ExecutorStart;
	ExecutorStart_hook = watch_query_start;
	next_executor_end =
		ExecutorEnd_hook != NULL ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = watch_query_end;
}
