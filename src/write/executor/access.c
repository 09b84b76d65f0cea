/*
 * access.c
 *		Finding the locks and privileges a statement needs, without running it.
 *
 * A replay does not run its statement, so the executor's checks never happen.
 * These functions make the same checks on the rewritten query trees.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "compat.h"
#include "once/keyed.h"
#include "write/executor/access.h"

static bool
collect_function(Oid function, void *access)
{
	List **functions = &((Access *) access)->functions;

	*functions = list_append_unique_oid(*functions, function);
	return false;
}

/* Tree walker: add each Query and each function call to the Access. */
static bool
collect(Node *node, void *arg)
{
	Access *access = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		access->queries = lappend(access->queries, node);
		return query_tree_walker((Query *) node, collect, access, 0);
	}
	(void) check_functions_in_node(node, collect_function, access);
	return expression_tree_walker(node, collect, access);
}

/*
 * Collect the subqueries and functions of a list of rewritten queries.  The
 * result points into those queries, and is valid only as long as they are.
 */
Access
access_of(List *queries)
{
	Access access = {0};

	(void) collect((Node *) queries, &access);
	return access;
}

/* List the range table entries that need a lock, outermost query first. */
static List *
relations_of(const Access *access)
{
	List *relations = NIL;

	foreach_ptr (Query, each, access->queries)
		foreach_ptr (RangeTblEntry, entry, each->rtable)
			if (entry->rellockmode != NoLock)
				relations = lappend(relations, entry);
	return relations;
}

/*
 * Take the table locks that running the statement would take, in the same order
 * as the plan cache takes them.
 */
void
access_lock_tables(const Access *access)
{
	List *relations = relations_of(access);

	foreach_ptr (const RangeTblEntry, entry, relations)
		LockRelationOid(entry->relid, entry->rellockmode);
}

/*
 * Reject a key with no scope if row-level security applies to any table that
 * the statement uses.
 */
void
access_check_scope(const Access *access, const RecordId *id)
{
	foreach_ptr (Query, each, record_id_is_unscoped(id) ? access->queries : NIL)
		keyed_check_reads(query_permissions(each));
}

/*
 * Does the role have all the privileges that the statement needs on its tables,
 * columns and functions?
 *
 * We check only the functions whose OIDs are in "named", that is, those named
 * in the statement's text.  Any other function may come from a view column that
 * is never computed, and would then need no privilege.
 */
bool
access_is_granted(const Access *access, Oid role, const List *named)
{
	bool granted = true;
	Oid caller;
	int security;
	ListCell *cell;

	foreach (cell, access->functions)
		if (list_member_oid(named, lfirst_oid(cell)))
			granted &= object_aclcheck(ProcedureRelationId, lfirst_oid(cell),
									   role, ACL_EXECUTE) == ACLCHECK_OK;

	/*
	 * The executor checks the current user's privileges, so become "role" for a
	 * moment.  After an error, transaction abort restores the user ID.
	 */
	GetUserIdAndSecContext(&caller, &security);
	SetUserIdAndSecContext(role, security | SECURITY_LOCAL_USERID_CHANGE);
	foreach_ptr (Query, query, access->queries)
		granted &= query_is_permitted(query);
	SetUserIdAndSecContext(caller, security);
	return granted;
}
