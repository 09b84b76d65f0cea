/*
 * run.c
 *		Running a prepared statement as the caller.
 *
 * This drives the executor as SPI would.  SPI itself would not let us see which
 * partitions the rows went to, and each of them has to be a logged table.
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
#include "write/executor/render.h"
#include "write/executor/run.h"

typedef struct Collector
{
	DestReceiver receiver;
	MemoryContext scratch; /* for one row */
	RunResult outcome;
} Collector;

/* A crash or a failover could part such a table's rows from their records. */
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
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot make a keyed write to %s table \"%s\"", kind,
				   RelationGetRelationName(table)),
			errdetail(
				"Its rows would not commit and survive together with the key's record."));
}

static void
check_targets(List *targets)
{
	foreach_ptr (ResultRelInfo, target, targets)
		run_check_target(target->ri_RelationDesc);
}

/* Stop as soon as the result is too large, rather than when it is complete. */
static bool
collect_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	Collector *collector = (Collector *) receiver;
	JsonList *rows = &collector->outcome.rows;
	MemoryContext executor = MemoryContextSwitchTo(collector->scratch);
	Jsonb *row = render_row(slot);

	json_check_size(rows->data.len + VARSIZE(row), "result");
	(void) json_list_add(rows, row);
	MemoryContextSwitchTo(executor);
	MemoryContextReset(collector->scratch);
	return true;
}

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
	return bound;
}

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
	check_targets(query->estate->es_opened_result_relations);
	ExecutorRun(query, ForwardScanDirection, 0);
	if (planned->canSetTag)
		collector->outcome.count = query->estate->es_processed;
	ExecutorFinish(query);
	check_targets(query->estate->es_tuple_routing_result_relations);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/* Rules can make several statements of one, among them NOTIFY. */
static void
run_plan(CachedPlanSource *source, ParamListInfo bound, Collector *collector)
{
	CachedPlan *plan = GetCachedPlan(source, bound, CurrentResourceOwner, NULL);

	PushCopiedSnapshot(GetTransactionSnapshot());
	foreach_ptr (PlannedStmt, planned, plan->stmt_list)
	{
		CommandCounterIncrement();
		UpdateActiveSnapshotCommandId();
		if (planned->commandType == CMD_UTILITY)
			ProcessUtility(planned, source->query_string, true,
						   PROCESS_UTILITY_QUERY, bound, NULL, None_Receiver,
						   NULL);
		else
			run_query(planned, source->query_string, bound, collector);
	}
	PopActiveSnapshot();
	ReleaseCachedPlan(plan, CurrentResourceOwner);
	CommandCounterIncrement();
}

/* There is one argument for each parameter.  Any keys are for errors. */
RunResult
run_statement(Statement *statement, JsonbPair *arguments)
{
	Collector collector = {.receiver = *None_Receiver,
						   .outcome.rows = json_list()};

	collector.receiver.receiveSlot = collect_row;
	collector.scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey row", ALLOCSET_DEFAULT_SIZES);
	statement->references++;
	PG_TRY();
	{
		run_plan(statement->source, bind_arguments(statement, arguments),
				 &collector);
	}
	PG_FINALLY();
	{
		statement_release(statement);
	}
	PG_END_TRY();
	MemoryContextDelete(collector.scratch);
	return collector.outcome;
}
