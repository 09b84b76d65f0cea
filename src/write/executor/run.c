/*
 * run.c
 *		Running a prepared statement as the caller.
 *
 * We drive the executor directly, much as SPI does.  SPI would not show us
 * which partitions the rows were routed to, and we must check that each of
 * those is a logged table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "key/json.h"
#include "once/keyed.h"
#include "write/executor/render.h"
#include "write/executor/run.h"

/* A DestReceiver that collects a statement's rows as jsonb */
typedef struct Collector
{
	DestReceiver receiver;
	const RowLayout
		*layout;		   /* the result's; a row's own may have other names */
	MemoryContext scratch; /* reset after each row */
	RunResult outcome;
} Collector;

/*
 * Reject a keyed write to a foreign, unlogged or temporary table.  After a
 * crash or a failover, such a table could lose a row whose record survives, or
 * the reverse.
 */
void
run_check_target(Relation table)
{
	const char *kind = NULL;

	if (table->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		kind = "foreign";
	else if (table->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
		kind = "unlogged";
	else if (table->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		kind = "temporary";

	if (kind != NULL)
		keyed_refuse_table(kind, RelationGetRelid(table));
}

static void
check_targets(List *targets)
{
	foreach_ptr (ResultRelInfo, target, targets)
		run_check_target(target->ri_RelationDesc);
}

/*
 * DestReceiver callback: add one row to the result.  We check the size limit at
 * each row, to fail before an oversized result has been built.
 */
static bool
collect_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	Collector *collector = (Collector *) receiver;
	JsonList *rows = &collector->outcome.rows;
	MemoryContext executor = MemoryContextSwitchTo(collector->scratch);
	Jsonb *row = render_row(slot, collector->layout);

	json_check_size(rows->data.len + VARSIZE(row), "result");
	(void) json_list_add(rows, row);
	MemoryContextSwitchTo(executor);
	MemoryContextReset(collector->scratch);
	return true;
}

/* The argument that is being converted, for argument_error_context() */
typedef struct Binding
{
	const JsonbPair *arguments;
	int position;
} Binding;

static void
argument_error_context(void *arg)
{
	const Binding *binding = arg;
	const JsonbValue *name = &binding->arguments[binding->position].key;

	if (name->type == jbvString)
		errcontext("request member \"%s\"", json_cstring(name));
	else
		errcontext("argument $%d", binding->position + 1);
}

/*
 * Convert the JSON arguments to the statement's parameter types.  With none we
 * return NULL, as the server does: Citus crashes on an empty list.
 */
static ParamListInfo
bind_arguments(Statement *statement, JsonbPair *arguments)
{
	ParamListInfo bound = makeParamList(statement->source->num_params);
	Binding binding = {arguments};
	ErrorContextCallback context = {error_context_stack, argument_error_context,
									&binding};

	error_context_stack = &context;
	for (int i = 0; i < bound->numParams; i++)
	{
		ParamExternData *param = &bound->params[i];

		binding.position = i;
		param->ptype = statement->parameters[i].type;
		param->pflags = PARAM_FLAG_CONST;
		param->value = parameter_from_json(&statement->parameters[i],
										   &arguments[i].value, &param->isnull);
	}
	error_context_stack = context.previous;
	return bound->numParams > 0 ? bound : NULL;
}

/*
 * Run one planned statement, checking every table that it writes.  The
 * partitions that rows are routed to are known only afterwards.  Only the
 * statement that sets the command tag contributes rows and a count.
 */
static void
run_query(PlannedStmt *planned, const char *sql, ParamListInfo bound,
		  Collector *collector)
{
	DestReceiver *receiver =
		planned->canSetTag ? &collector->receiver : None_Receiver;
	QueryDesc *query =
		CreateQueryDesc(planned, sql, GetActiveSnapshot(), InvalidSnapshot,
						receiver, bound, NULL, 0);

	ExecutorStart(query, 0);
	collector->layout = render_layout(query->tupDesc);
	check_targets(query->estate->es_opened_result_relations);
	ExecutorRun(query, ForwardScanDirection, 0);
	if (planned->canSetTag)
		collector->outcome.count = query->estate->es_processed;
	ExecutorFinish(query);
	check_targets(query->estate->es_tuple_routing_result_relations);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/*
 * Run each statement of a plan, and release the plan.  Rules can rewrite one
 * statement into several, and one of those can be a utility command (NOTIFY).
 */
static void
run_queries(CachedPlan *plan, const char *sql, ParamListInfo bound,
			Collector *collector)
{
	foreach_ptr (PlannedStmt, planned, plan->stmt_list)
	{
		CommandCounterIncrement();
		UpdateActiveSnapshotCommandId();
		if (planned->commandType == CMD_UTILITY)
			ProcessUtility(planned, sql, true, PROCESS_UTILITY_QUERY, bound,
						   NULL, None_Receiver, NULL);
		else
			run_query(planned, sql, bound, collector);
	}
	ReleaseCachedPlan(plan, CurrentResourceOwner);
}

/* Get a plan for the prepared statement and run it, in the series if we can. */
static void
run_plan(CachedPlanSource *source, ParamListInfo bound, Series *series,
		 Collector *collector)
{
	CachedPlan *plan = GetCachedPlan(source, bound, CurrentResourceOwner, NULL);

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	if (series != NULL)
		collector->layout =
			series_prepare(series, source->query_string, plan, bound);
	if (collector->layout != NULL)
		collector->outcome.count = series_run(series, &collector->receiver);
	else
		run_queries(plan, source->query_string, bound, collector);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

/*
 * Run a prepared statement, and return its rows and row count.  "arguments" has
 * one pair for each parameter; a pair's key, if it is a string, names the
 * argument in errors.  "series" may be NULL.  We count the run in the
 * statement, since a nested keyed call could evict it from the cache.
 */
RunResult
run_statement(Statement *statement, JsonbPair *arguments, Series *series)
{
	Collector collector = {.receiver = *None_Receiver,
						   .outcome.rows = json_list()};

	collector.receiver.receiveSlot = collect_row;
	collector.scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey row", ALLOCSET_DEFAULT_SIZES);
	statement->runs++;
	PG_TRY();
	{
		run_plan(statement->source, bind_arguments(statement, arguments),
				 series, &collector);
	}
	PG_FINALLY();
	{
		statement_release(statement);
	}
	PG_END_TRY();
	MemoryContextDelete(collector.scratch);
	return collector.outcome;
}
