/*
 * access.c
 *		The locks and privileges that a statement needs, without running it.
 *
 * A replay runs nothing, so the executor's own checks never see it.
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

/* The result points into the rewritten queries that it is given. */
Access
access_of(List *queries)
{
	Access access = {0};

	(void) collect((Node *) queries, &access);
	return access;
}

/* The range table entries that need a lock, outermost query first */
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

/* Take the locks that running the statement would, in the plan cache's order.
 */
void
access_lock_tables(const Access *access)
{
	List *relations = relations_of(access);

	foreach_ptr (const RangeTblEntry, entry, relations)
		LockRelationOid(entry->relid, entry->rellockmode);
}

/* Refuse an empty scope if row security applies to any table. */
void
access_check_scope(const Access *access, const RecordId *id)
{
	foreach_ptr (Query, each, record_id_is_unscoped(id) ? access->queries : NIL)
		keyed_check_reads(query_permissions(each));
}

/*
 * Has the role every privilege on the tables and columns, and on the functions
 * among the "named" OIDs?  Another function may be that of a view's column
 * which is never computed.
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

	/* The executor's check is of the current user.  An abort restores that. */
	GetUserIdAndSecContext(&caller, &security);
	SetUserIdAndSecContext(role, security | SECURITY_LOCAL_USERID_CHANGE);
	foreach_ptr (Query, query, access->queries)
		granted &= query_is_permitted(query);
	SetUserIdAndSecContext(caller, security);
	return granted;
}
