/*
 * foreign_key.c
 *		Distinguishing a foreign key's action from the statements that it
 *		causes.
 *
 * A guard allows the writes of ON DELETE CASCADE and similar actions.  The
 * server sets InNoForceRLSOperation() during an action, but leaves it set in
 * the referencing table's BEFORE triggers, rules and defaults, whose writes
 * must not be allowed.  So while that flag is set, we track which of the
 * running queries is the action itself.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "guard/foreign_key.h"

/*
 * A query that started while the flag was set.  The entry lives in the query's
 * memory context, and is unlinked when that context is freed.
 */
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
 * ExecutorStart hook.  We recognize the action by EXEC_FLAG_SKIP_TRIGGERS,
 * since only an action leaves its AFTER triggers to the outer statement.  If
 * rules rewrote the action into several queries, canSetTag marks the original.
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
 * Is the query that is evaluating this function a foreign key's action?  We
 * identify the query by its memory context, in which a function in a trigger's
 * WHEN clause is set up.
 *
 * The query is not in our list if it started before this very call loaded the
 * library.  In that case we use the trigger depth: the action is itself run by
 * a trigger, so at depth one no other trigger is involved.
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
