/*
 * remote.c
 *		Refusing a keyed write that another server commits by itself.
 *
 * A foreign data wrapper commits its server's transaction just before ours, and
 * so does Citus when it has written one shard.  A crash between the two commits
 * keeps the row and loses the record, and the retry then writes a second row.
 *
 * Those commits are made in transaction callbacks, which may run before ours.
 * So we cannot wait for the commit, and refuse each statement as it runs.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "ledger/table.h"
#include "once/keyed.h"
#include "once/remote.h"

static ExecutorStart_hook_type next_executor_start;
static ExecutorFinish_hook_type next_executor_finish;
static ProcessUtility_hook_type next_process_utility;

static bool
has_citus(void)
{
	return OidIsValid(get_relname_relid("pg_dist_shard", PG_CATALOG_NAMESPACE));
}

/* Raise an error if another server would commit a write to this table. */
static void
check_local(Oid table, char relkind)
{
	if (relkind == RELKIND_FOREIGN_TABLE)
		keyed_refuse_table("foreign", table);
	if (has_citus())
		own_function_call("check_citus_table", 1,
						  (const char *[]){psprintf("%u", table)});
}

/* ExecutorStart hook: check the tables that the plan writes. */
static void
check_planned(QueryDesc *query, int eflags)
{
	if (keyed_now() && !(eflags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		foreach_ptr (RangeTblEntry, entry, query->plannedstmt->rtable)
			if (entry->rtekind == RTE_RELATION &&
				entry->rellockmode == RowExclusiveLock)
				check_local(entry->relid, entry->relkind);
	}
	next_executor_start(query, eflags);
}

/*
 * ExecutorFinish hook: check the partitions that rows were routed to, and what
 * a plan of Citus's may have delegated.
 */
static void
check_finished(QueryDesc *query)
{
	next_executor_finish(query);
	if (!keyed_now())
		return;

	foreach_ptr (ResultRelInfo, target,
				 query->estate->es_tuple_routing_result_relations)
		check_local(RelationGetRelid(target->ri_RelationDesc),
					target->ri_RelationDesc->rd_rel->relkind);
	if (IsA(query->plannedstmt->planTree, CustomScan) && has_citus())
		own_function_call("check_citus_delegation", 0, NULL);
}

/*
 * ProcessUtility hook.  COPY FROM and TRUNCATE have no plan, so only their
 * locks show which partitions they have reached.
 */
static void
check_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
			  ProcessUtilityContext context, ParamListInfo parameters,
			  QueryEnvironment *environment, DestReceiver *destination,
			  QueryCompletion *completion)
{
	const Node *statement = plan->utilityStmt;
	bool writes =
		IsA(statement, TruncateStmt) ||
		(IsA(statement, CopyStmt) && ((const CopyStmt *) statement)->is_from);

	next_process_utility(plan, text, read_only_tree, context, parameters,
						 environment, destination, completion);
	if (writes && keyed_now())
		own_function_call("check_local_writes", 0, NULL);
}

void
remote_init(void)
{
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook
													 : standard_ExecutorStart;
	next_executor_finish = ExecutorFinish_hook != NULL
							   ? ExecutorFinish_hook
							   : standard_ExecutorFinish;
	next_process_utility = ProcessUtility_hook != NULL
							   ? ProcessUtility_hook
							   : standard_ProcessUtility;
	ExecutorStart_hook = check_planned;
	ExecutorFinish_hook = check_finished;
	ProcessUtility_hook = check_utility;
}
