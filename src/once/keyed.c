/*
 * keyed.c
 *		What holds for every statement that runs under a key.
 *
 * A keyed call can use tables that it does not name, through views, rules,
 * triggers and functions.  The executor's hook is the one place that sees them
 * all.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "errors.h"
#include "once/claim_state.h"
#include "once/keyed.h"

static ExecutorStart_hook_type next_executor_start;

/* The key of the innermost effect that is being applied, if any */
static const RecordId *applying;

Jsonb *
keyed_apply(const RecordId *id, const KeyedWrite *write)
{
	const RecordId *outer = applying;
	Jsonb *volatile result = NULL;

	applying = id;
	PG_TRY();
	{
		result = write->apply(write->arg);
	}
	PG_FINALLY();
	{
		applying = outer;
	}
	PG_END_TRY();
	return result;
}

/* Put the rest of the transaction under a key, or with NULL under none. */
void
keyed_from_now(const RecordId *id)
{
	ClaimState *state = claim_state_to_change();

	state->keyed = id != NULL;
	state->unscoped = id != NULL && record_id_is_unscoped(id);
}

bool
keyed_now(void)
{
	return applying != NULL || claim_state()->keyed;
}

/*
 * Row security usually parts tenants that share one role.  The ledger's role
 * check cannot tell those apart, so without a scope one tenant could replay
 * another's result.
 */
static void
refuse_if_row_security(Oid table, Oid role, AclMode access)
{
	if (check_enable_rls(table, role, true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_IDEMKEY_POLICY),
			errmsg("keyed %s table \"%s\" needs a scope",
				   access == ACL_SELECT ? "read of" : "write to",
				   get_rel_name(table)),
			errdetail("Row-level security applies to the table."),
			errhint(
				"Pass the authenticated tenant or user as \"scope\", or set idemkey.scope."));
}

void
keyed_check_scope(const RecordId *id, Oid table, AclMode access)
{
	if (record_id_is_unscoped(id))
		refuse_if_row_security(table, InvalidOid, access);
}

/*
 * For a key with no scope.  A result can hold what was only read, so refuse if
 * row security filters any of these RTEPermissionInfos' tables.
 */
void
keyed_check_reads(const List *permissions)
{
	foreach_ptr (const RTEPermissionInfo, table, permissions)
		if (table->requiredPerms != 0)
			refuse_if_row_security(table->relid, table->checkAsUser,
								   table->requiredPerms);
}

static void
keyed_executor_start(QueryDesc *query, int eflags)
{
	bool unscoped = applying != NULL ? record_id_is_unscoped(applying)
									 : claim_state()->unscoped;

	foreach_ptr (RangeTblEntry, entry,
				 unscoped ? query->plannedstmt->rtable : NIL)
		if (entry->rtekind == RTE_RELATION &&
			entry->rellockmode == RowExclusiveLock)
			refuse_if_row_security(entry->relid, InvalidOid, ACL_UPDATE);

	/* What is read after the result has been saved cannot be in it. */
	if (unscoped && (applying != NULL || claim_state()->open_claims > 0))
		keyed_check_reads(planned_permissions(query->plannedstmt));

	next_executor_start(query, eflags);
}

void
keyed_init(void)
{
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook
													 : standard_ExecutorStart;
	ExecutorStart_hook = keyed_executor_start;
}
