/*
 * keyed.c
 *		Tracking whether statements run under a key, and checking those that do.
 *
 * The check is that a key must have a scope if row-level security applies to a
 * table that is used under it.  A keyed call can reach tables that it does not
 * name, through views, rules, triggers and functions, so we check in the
 * ExecutorStart hook, the one place that sees them all.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "errors.h"
#include "once/claim_state.h"
#include "once/keyed.h"
#include "once/tenants.h"

static ExecutorStart_hook_type next_executor_start;

/* The key of the innermost keyed_apply() in progress, or NULL */
static const RecordId *applying;

/*
 * Run a write under the key "id" and return its result.  While the write runs,
 * keyed_now() is true, so the guards of protected tables let it through.
 */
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

/*
 * Treat the rest of the transaction's statements as running under the key "id",
 * or under no key if "id" is NULL.
 */
void
keyed_from_now(const RecordId *id)
{
	ClaimState *state = claim_state_to_change();

	state->keyed = id != NULL;
	state->unscoped = id != NULL && record_id_is_unscoped(id);
	state->schemas = NULL;
}

/* Is the current statement running under a key? */
bool
keyed_now(void)
{
	return applying != NULL || claim_state()->keyed;
}

/* Raise the error for a keyed write to a table of an unsafe kind. */
void
keyed_refuse_table(const char *kind, Oid table)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot make a keyed write to %s table \"%s\"", kind,
			   get_rel_name(table)),
		errdetail(
			"Its rows would not commit and survive together with the key's record."));
}

/*
 * Raise an error if row-level security applies to "table" for "role"
 * (InvalidOid means the current user).  Call this only for a key with no scope.
 * "access" affects only the wording of the error.
 *
 * Row-level security usually separates tenants that share one role.  The role
 * check on a record cannot tell such tenants apart, so without a scope one
 * tenant could replay another's result.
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

/*
 * Raise an error if the key has no scope and row-level security applies to
 * "table" for the current user.
 */
void
keyed_check_scope(const RecordId *id, Oid table, AclMode access)
{
	if (record_id_is_unscoped(id))
		refuse_if_row_security(table, InvalidOid, access);
}

/*
 * Raise an error if row-level security applies to any table in a list of
 * RTEPermissionInfos.  Call this only for a key with no scope.  Tables that are
 * only read count too, since their rows can end up in the saved result.
 */
void
keyed_check_reads(const List *permissions)
{
	foreach_ptr (const RTEPermissionInfo, table, permissions)
		if (table->requiredPerms != 0)
			refuse_if_row_security(table->relid, table->checkAsUser,
								   table->requiredPerms);
}

/*
 * ExecutorStart hook.  Under a key with no scope, reject a statement that
 * writes a table with row-level security, or reads one before the key's result
 * is saved, or that takes a claim into a tenant's schema.
 */
static void
keyed_executor_start(QueryDesc *query, int eflags)
{
	bool unscoped = applying != NULL ? record_id_is_unscoped(applying)
									 : claim_state()->unscoped;

	foreach_ptr (RangeTblEntry, entry,
				 unscoped ? query->plannedstmt->rtable : NIL)
	{
		if (entry->rtekind != RTE_RELATION)
			continue;
		if (entry->rellockmode == RowExclusiveLock)
			refuse_if_row_security(entry->relid, InvalidOid, ACL_UPDATE);
		tenants_check_claim(entry->relid);
	}

	/* Reads matter only until the result is saved; later ones cannot leak. */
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
