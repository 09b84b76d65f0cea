/*
 * foreign_key.c
 *		Telling a foreign key's action from the statements that it sets off.
 *
 * A guard lets ON DELETE CASCADE and the like pass.  The server's flag for such
 * an action, InNoForceRLSOperation(), stays set in the BEFORE triggers, rules
 * and defaults of the referencing table, whose writes must not pass.  So while
 * the flag is set we note which of the running queries is the action itself.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "guard/foreign_key.h"

/* It lives in its query's memory, and leaves the list when that is freed. */
typedef struct RunningQuery
{
	dlist_node node;
	MemoryContext context;
	MemoryContextCallback at_end;
	bool is_action;
} RunningQuery;

static ExecutorStart_hook_type next_executor_start;
static dlist_head running = DLIST_STATIC_INIT(running);

static void
forget_query(void *query)
{
	dlist_delete(&((RunningQuery *) query)->node);
}

/*
 * Only an action leaves its AFTER triggers to
 * the outer statement, and of the queries that rules make of it one sets the
 * tag.
 */
static void
note_query(QueryDesc *query, int eflags)
{
	MemoryContext context;
	RunningQuery *entry;

	next_executor_start(query, eflags);
	if (!InNoForceRLSOperation())
		return;

	context = query->estate->es_query_cxt;
	entry = MemoryContextAlloc(context, sizeof(RunningQuery));
	*entry = (RunningQuery){.context = context,
							.at_end = {forget_query, entry},
							.is_action = (eflags & EXEC_FLAG_SKIP_TRIGGERS) &&
										 query->plannedstmt->canSetTag};
	MemoryContextRegisterResetCallback(context, &entry->at_end);
	dlist_push_head(&running, &entry->node);
}

void
foreign_key_init(void)
{
	next_executor_start =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = note_query;
}

/*
 * Is the query that evaluates this function a foreign key's action?  A function
 * in a trigger's WHEN clause is set up in the memory of its query.
 *
 * The query may have started before this very call loaded the library.  The
 * action is run by a trigger, so at a depth of one no other trigger is
 * involved.
 */
bool
foreign_key_action_is_running(FunctionCallInfo fcinfo)
{
	dlist_iter iterator;

	if (!InNoForceRLSOperation())
		return false;

	dlist_foreach (iterator, &running)
	{
		RunningQuery *query = dlist_container(RunningQuery, node, iterator.cur);

		if (query->context == fcinfo->flinfo->fn_mcxt)
			return query->is_action;
	}
	return DatumGetInt32(pg_trigger_depth(fcinfo)) == 1;
}
