/*
 * transcript.c
 *		Hooks that write down the statements that a migration tool sends.
 *
 * For --run, the command starts the scratch server with idemkey_lint.transcript
 * on.  Each session then keeps an entry for every statement of its client, and
 * appends them to one file as their transaction commits.  So the file has
 * nothing that failed or was rolled back.  It is in order of commit, and its
 * reader sorts it by time.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "storage/fd.h"
#include "storage/proc.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "rehearsal/transcript/bound.h"
#include "rehearsal/transcript/transcript.h"
#include "rehearsal/transcript/written_rows.h"

#define MAX_TRANSCRIPT_MB 100

static bool is_enabled;
static MemoryContext entries_context;
static List *entries;			 /* of this transaction */
static TranscriptEntry *current; /* of the client's last statement, or NULL */
static bool is_begun;			 /* has the client sent BEGIN? */
static int utility_depth;
static Span last_parsed; /* the place of a statement in the client's query */

static post_parse_analyze_hook_type next_post_parse_analyze;
static ExecutorStart_hook_type next_executor_start;
static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

/*
 * Is a statement with this source the client's own?  One that a utility command
 * runs, as CREATE TABLE AS does, has the same source.
 */
static bool
is_from_client(const char *source)
{
	return utility_depth == 0 && debug_query_string != NULL &&
		   (source == debug_query_string ||
			strcmp(source, debug_query_string) == 0);
}

static Span
span_in(const char *query, int location, int length)
{
	return (Span){location, length > 0 ? location + length : strlen(query)};
}

static void
begin_entry(EntryKind kind, const PlannedStmt *plan, const char *query,
			ParamListInfo values)
{
	/* The statement that a rule puts in place of the client's has no place. */
	Span span = plan->stmt_location >= 0
					? span_in(query, plan->stmt_location, plan->stmt_len)
				: last_parsed.end <= strlen(query) ? last_parsed
												   : span_in(query, 0, 0);
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	current = MemoryContextAlloc(entries_context, sizeof(TranscriptEntry));
	*current = (TranscriptEntry){
		.kind = kind,
		.sql = MemoryContextStrdup(entries_context,
								   statement_with_values(query, span, values)),
		.time = INSTR_TIME_GET_DOUBLE(now),
		.subtransaction = GetCurrentSubTransactionId(),
		.begun = is_begun,
		.search_path =
			MemoryContextStrdup(entries_context, namespace_search_path),
		.lock_timeout = LockTimeout};
}

static void
keep_entry(void)
{
	MemoryContext caller = MemoryContextSwitchTo(entries_context);

	entries = lappend(entries, current);
	MemoryContextSwitchTo(caller);
}

static void
see_statement(ParseState *state, Query *query, JumbleState *jumble)
{
	if (is_from_client(state->p_sourcetext))
	{
		last_parsed = span_in(state->p_sourcetext, Max(query->stmt_location, 0),
							  query->stmt_len);
		current = NULL;
	}
	if (next_post_parse_analyze != NULL)
		next_post_parse_analyze(state, query, jumble);
}

static void
see_query(QueryDesc *query, int flags)
{
	const PlannedStmt *plan = query->plannedstmt;

	if (plan->canSetTag && is_from_client(query->sourceText))
	{
		begin_entry(ENTRY_READ, plan, query->sourceText, query->params);
		keep_entry();
	}
	next_executor_start(query, flags);
	if (current == NULL)
		return;

	if (plan->resultRelations != NIL && current->kind == ENTRY_READ)
		current->kind = ENTRY_WRITE;
	foreach_ptr (const RangeTblEntry, table, plan->rtable)
		if (table->rtekind == RTE_RELATION)
			entry_add_table(current, table->relid);
	watch_written_rows(query, &current);
}

/*
 * A SELECT that reads no table may still do work, by a function.  One that
 * calls only the server's other functions is looking around, or taking a lock.
 */
static void
see_function(ObjectAccessType access, Oid catalog, Oid object, int part,
			 void *arg)
{
	if (access == OAT_FUNCTION_EXECUTE && current != NULL &&
		current->kind == ENTRY_READ)
	{
		if (object == F_SET_CONFIG)
			current->kind = ENTRY_SETTING;
		else if (object >= FirstNormalObjectId || object == F_NEXTVAL ||
				 object == F_SETVAL_REGCLASS_INT8 ||
				 object == F_SETVAL_REGCLASS_INT8_BOOL)
			current->kind = ENTRY_WRITE;
	}
	if (next_object_access != NULL)
		next_object_access(access, catalog, object, part, arg);
}

static bool
is_begin(const Node *statement)
{
	return IsA(statement, TransactionStmt) &&
		   (((const TransactionStmt *) statement)->kind == TRANS_STMT_BEGIN ||
			((const TransactionStmt *) statement)->kind == TRANS_STMT_START);
}

/* Was a statement prepared through the protocol, and not with PREPARE? */
static bool
is_drivers(const char *name)
{
	const PreparedStatement *prepared =
		name ? FetchPreparedStatement(name, false) : NULL;

	return prepared != NULL && !prepared->from_sql;
}

/* A statement of kind ENTRY_READ that uses no table will not be written. */
static EntryKind
kind_of_utility(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_TransactionStmt:
			return is_begin(statement) ||
						   ((const TransactionStmt *) statement)->kind ==
							   TRANS_STMT_COMMIT
					   ? ENTRY_CONTROL
					   : ENTRY_READ;
		case T_ConstraintsSetStmt:
		case T_VariableSetStmt:
			return ENTRY_SETTING;
		case T_DiscardStmt:
		case T_ListenStmt:
		case T_UnlistenStmt:
		case T_VariableShowStmt:
			return ENTRY_READ;
		case T_DeallocateStmt:
			return is_drivers(((const DeallocateStmt *) statement)->name)
					   ? ENTRY_READ
					   : ENTRY_SETTING;
		case T_LockStmt:
		case T_TruncateStmt:
			return ENTRY_WRITE;
		default:
			return ENTRY_UTILITY;
	}
}

/*
 * We keep a utility statement's entry only once it has run, since it may commit
 * on the way, as CREATE INDEX CONCURRENTLY does.
 */
static void
see_utility(PlannedStmt *plan, const char *query, bool read_only_tree,
			ProcessUtilityContext context, ParamListInfo values,
			QueryEnvironment *environment, DestReceiver *destination,
			QueryCompletion *completion)
{
	const Node *statement = plan->utilityStmt;
	EntryKind kind = kind_of_utility(statement);
	bool is_own = IsTransactionState() && is_from_client(query);

	if (is_own)
		begin_entry(kind, plan, query, values);
	utility_depth++;
	PG_TRY();
	{
		next_process_utility(plan, query, read_only_tree, context, values,
							 environment, destination, completion);
	}
	PG_FINALLY();
	{
		utility_depth--;
	}
	PG_END_TRY();

	if (current != NULL && kind >= ENTRY_WRITE &&
		context != PROCESS_UTILITY_SUBCOMMAND)
		entry_add_utility(current, statement);
	if (is_own)
		keep_entry();
	is_begun |= is_own && is_begin(statement);
}

/* One write() to a file in append mode does not mix with other sessions'. */
static void
append_to_file(const char *lines, int length)
{
	int file =
		OpenTransientFile(TRANSCRIPT_FILE, O_WRONLY | O_APPEND | O_CREAT);

	errno = file < 0 ? errno : ENOSPC; /* a short write does not set errno */
	if (file < 0 || write(file, lines, length) != length)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", TRANSCRIPT_FILE));
	if (lseek(file, 0, SEEK_CUR) > MAX_TRANSCRIPT_MB * 1024L * 1024)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("idemkey cannot record more than %d MB of statements",
					   MAX_TRANSCRIPT_MB),
				errhint("Load data apart from the migrations."));
	CloseTransientFile(file);
}

static void
write_entries(void)
{
	const TranscriptEntry *first = linitial(entries);
	char *transaction = psprintf("%d-%.9f", MyProcPid, first->time);
	StringInfoData lines;

	initStringInfo(&lines);
	foreach_ptr (const TranscriptEntry, entry, entries)
		entry_write(&lines, entry, transaction);
	append_to_file(lines.data, lines.len);
}

static void
see_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT && entries != NIL)
		write_entries();
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT)
		return;

	entries = NIL;
	is_begun = false;
	if (utility_depth == 0)
	{
		current = NULL;
		MemoryContextReset(entries_context);
	}
}

/* Forget the statements that ROLLBACK TO SAVEPOINT undoes. */
static void
see_subtransaction(SubXactEvent event, SubTransactionId aborted,
				   SubTransactionId parent, void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && entries != NIL &&
		   ((TranscriptEntry *) llast(entries))->subtransaction >= aborted)
		entries = list_delete_last(entries);
}

void
transcript_init(void)
{
	DefineCustomBoolVariable(
		"idemkey_lint.transcript", "Internal: writes down a tool's statements.",
		NULL, &is_enabled, false, PGC_SU_BACKEND,
		GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
		NULL);
	if (!is_enabled || MyProcPort == NULL)
		return;

	append_to_file("", 0);
	entries_context = AllocSetContextCreate(
		TopMemoryContext, "idemkey transcript", ALLOCSET_DEFAULT_SIZES);
	RegisterXactCallback(see_transaction, NULL);
	RegisterSubXactCallback(see_subtransaction, NULL);

	next_post_parse_analyze = post_parse_analyze_hook;
	post_parse_analyze_hook = see_statement;
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook
													 : standard_ExecutorStart;
	ExecutorStart_hook = see_query;
	next_process_utility = ProcessUtility_hook != NULL
							   ? ProcessUtility_hook
							   : standard_ProcessUtility;
	ProcessUtility_hook = see_utility;
	next_object_access = object_access_hook;
	object_access_hook = see_function;
}
