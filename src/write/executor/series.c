/*
 * series.c
 *		Running an INSERT many times without starting the executor each time.
 *
 * Starting and ending the executor costs more than inserting a row.  The plan
 * of INSERT ... VALUES ... RETURNING can be stopped once it has returned its
 * row.  So we leave it open, rewind its VALUES, and run it with new parameters.
 *
 * Each run must still behave as a statement of its own.  It therefore gets its
 * own snapshot and command ID, and checks its foreign keys before it returns.
 * What ExecutorStart() has checked, such as privileges, holds only while the
 * user and the catalogs stay the same, so we start again if either changes.
 *
 * A table with any other insert trigger, or with rules, partitions or row-level
 * security, has more state in the executor, and gets a new one for each row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "once/catalog.h"
#include "write/executor/series.h"

struct Series
{
	Relation table;
	MemoryContext context; /* holds the open query */
	QueryDesc *query;	   /* NULL if none is open */

	/* The open query's plan and result, and who started it when */
	CachedPlan *plan;
	const RowLayout *layout;
	Oid user;
	uint64 generation; /* of the catalogs */
};

static uint64 type_changes;

static void
count_type_change(Datum arg, int cache, uint32 hash)
{
	type_changes++;
}

/*
 * Return a counter that advances when an open query may be out of date.  Types
 * count too: ExecutorStart() reads a domain's constraints, so a change to those
 * does not invalidate the plan.
 */
static uint64
current_generation(void)
{
	static bool is_counting;

	if (!is_counting)
		CacheRegisterSyscacheCallback(TYPEOID, count_type_change, (Datum) 0);
	is_counting = true;
	return catalog_generation() + type_changes;
}

/* Begin a series of one-row inserts into a table that the caller has open. */
Series *
series_begin(Relation table)
{
	Series *series = palloc0(sizeof(Series));

	series->table = table;
	series->context = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey series", ALLOCSET_DEFAULT_SIZES);
	return series;
}

/* Does an insert do no more than store a row and check its constraints? */
static bool
is_plain_table(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (TRIGGER_FOR_INSERT(trigger->tgtype) &&
			RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_FK)
			return false;
	}
	return table->rd_rel->relkind == RELKIND_RELATION &&
		   RelationIsPermanent(table) && table->rd_rules == NULL &&
		   !table->rd_rel->relrowsecurity;
}

/*
 * Can the plan be rewound?  An extension such as Citus may have added nodes of
 * its own.
 */
static bool
is_plain_plan(const CachedPlan *plan)
{
	const PlannedStmt *planned = linitial_node(PlannedStmt, plan->stmt_list);

	return planned->hasReturning && IsA(planned->planTree, ModifyTable) &&
		   IsA(outerPlan(planned->planTree), Result);
}

/*
 * Start the executor.  ExecutorStart() opens a level of AFTER trigger events,
 * which ExecutorFinish() closes.  Each run has a level of its own instead, so
 * that none is open between runs.
 */
static void
open_query(Series *series, const char *sql, CachedPlan *plan,
		   ParamListInfo bound)
{
	MemoryContext caller = MemoryContextSwitchTo(series->context);

	series->plan = plan;
	series->user = GetUserId();
	series->generation = current_generation();
	series->query =
		CreateQueryDesc(linitial_node(PlannedStmt, plan->stmt_list),
						pstrdup(sql), GetActiveSnapshot(), InvalidSnapshot,
						None_Receiver, copyParamList(bound), NULL, 0);
	ExecutorStart(series->query, 0);
	AfterTriggerEndQuery(series->query->estate);
	series->layout = render_layout(series->query->tupDesc);
	MemoryContextSwitchTo(caller);
}

/*
 * End the executor.  The last run's parameters may have been freed, so we clear
 * them, or a hook such as auto_explain's would print them.
 */
static void
close_query(Series *series)
{
	ParamListInfo bound;

	if (series->query == NULL)
		return;
	bound = series->query->params;
	for (int i = 0; bound != NULL && i < bound->numParams; i++)
		bound->params[i].isnull = true;

	AfterTriggerBeginQuery();
	ExecutorFinish(series->query);
	ExecutorEnd(series->query);
	FreeQueryDesc(series->query);
	ReleaseCachedPlan(series->plan, CurrentResourceOwner);
	MemoryContextReset(series->context);
	series->query = NULL;
}

/* Make the open query a new statement, with the active snapshot. */
static void
rewind_query(QueryDesc *query, ParamListInfo bound)
{
	EState *estate = query->estate;

	if (bound != NULL)
		memcpy(query->params->params, bound->params,
			   bound->numParams * sizeof(ParamExternData));
	UnregisterSnapshot(estate->es_snapshot);
	estate->es_snapshot = RegisterSnapshot(GetActiveSnapshot());
	estate->es_output_cid = GetCurrentCommandId(true);
	ExecReScan(outerPlanState(query->planstate));
}

/*
 * Get ready for series_run(), and return the layout of the statement's result.
 * We then take over the caller's reference to "plan".  If the statement must be
 * run in the usual way, return NULL instead.
 *
 * A custom plan has its parameters built in, but is never passed here twice.
 */
const RowLayout *
series_prepare(Series *series, const char *sql, CachedPlan *plan,
			   ParamListInfo bound)
{
	if (series->query != NULL && series->plan == plan &&
		series->user == GetUserId() &&
		series->generation == current_generation())
	{
		ReleaseCachedPlan(plan, CurrentResourceOwner);
		rewind_query(series->query, bound);
		return series->layout;
	}

	close_query(series);
	if (!is_plain_table(series->table) || !is_plain_plan(plan))
		return NULL;
	open_query(series, sql, plan, bound);
	return series->layout;
}

/* Insert the row and send it to "receiver".  Returns the row count. */
uint64
series_run(Series *series, DestReceiver *receiver)
{
	QueryDesc *query = series->query;
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

	query->dest = receiver;
	AfterTriggerBeginQuery();
	ExecutorRun(query, ForwardScanDirection, 1);
	AfterTriggerEndQuery(query->estate);
	query->dest = None_Receiver;
	MemoryContextSwitchTo(caller);
	return query->estate->es_processed;
}

void
series_end(Series *series)
{
	close_query(series);
	MemoryContextDelete(series->context);
	pfree(series);
}
