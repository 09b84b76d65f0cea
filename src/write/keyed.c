/*
 * keyed.c
 *		What holds for every statement that runs under a key.
 *
 * A keyed call can write to tables that it does not name, through views, rules,
 * triggers and functions.  The executor's hook is the one place that sees them
 * all.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "errors.h"
#include "write/keyed.h"

static ExecutorStart_hook_type next_executor_start;

/* The key of the innermost effect that is being applied, if any */
static const RecordId *applying;

Jsonb *
keyed_apply(const RecordId *id, const Effect *effect)
{
	const RecordId *outer = applying;
	Jsonb *volatile result = NULL;

	applying = id;
	PG_TRY();
	{
		result = effect->apply(effect->arg);
	}
	PG_FINALLY();
	{
		applying = outer;
	}
	PG_END_TRY();
	return result;
}

/*
 * Row security usually parts tenants that share one role.  The ledger's role
 * check cannot tell those apart, so without a scope one tenant could replay
 * another's result.
 */
void
keyed_check_scope(const RecordId *id, Oid table)
{
	if (VARSIZE_ANY_EXHDR(id->scope) == 0 &&
		check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_IDEMKEY_POLICY),
			errmsg("keyed write to table \"%s\" needs a scope",
				   get_rel_name(table)),
			errdetail("Row-level security applies to the table."),
			errhint(
				"Pass the authenticated tenant or user as \"scope\", or set idemkey.scope."));
}

static void
keyed_executor_start(QueryDesc *query, int eflags)
{
	ListCell *cell;

	foreach (cell, applying != NULL ? query->plannedstmt->rtable : NIL)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);

		if (entry->rtekind == RTE_RELATION &&
			entry->rellockmode == RowExclusiveLock)
			keyed_check_scope(applying, entry->relid);
	}
	next_executor_start(query, eflags);
}

void
keyed_init(void)
{
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook
													 : standard_ExecutorStart;
	ExecutorStart_hook = keyed_executor_start;
}
