/*
 * maintenance.c
 *		TRUNCATE, LOCK, CLUSTER, VACUUM, REINDEX and REFRESH.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "lint/ddl/maintenance.h"
#include "lint/ddl/run_query.h"
#include "lint/ddl/session.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"
#include "lint/source/parse.h"

/*
 * Is a boolean option set?  An invalid value counts as true, not as an error.
 */
static bool
option_is_on(const List *options, const char *name)
{
	DefElem *option = find_option(options, name);
	bool value = true;

	return option != NULL &&
		   (option->arg == NULL || !parse_bool(defGetString(option), &value) ||
			value);
}

/* Add the tables that reference these by foreign keys, directly or not. */
static List *
add_referencing(List *tables)
{
	for (int i = 0; i < list_length(tables); i++)
	{
		foreach_object (Object, key, ((Object *) list_nth(tables, i))->users,
						OBJECT_TABCONSTRAINT)
			tables = list_append_unique_ptr(tables, key->owner);
	}
	return tables;
}

void
apply_truncate(Model *model, TruncateStmt *statement)
{
	List *named = NIL;

	foreach_ptr (RangeVar, relation, statement->relations)
		named = lappend(named, ensure_table(model, relation));

	foreach_object (Table, table, named, OBJECT_ANY)
	{
		Change *change = note_change(model, CHANGE_TRUNCATE, table, statement);

		change->cascade = statement->behavior == DROP_CASCADE;
		if (change->cascade)
			change->cascaded =
				list_difference_ptr(add_referencing(list_make1(table)), named);

		lock_family(model, table, AccessExclusiveLock);
		foreach_object (Table, other, change->cascaded, OBJECT_ANY)
			lock_family(model, other, AccessExclusiveLock);
		table_emptied(table);
		table->truncated =
			table->held != NULL && model->step->source->conditions == NIL;
	}
}

void
apply_lock(Model *model, LockStmt *statement)
{
	foreach_ptr (RangeVar, relation, statement->relations)
	{
		if (relation->inh)
			lock_family(model, ensure_table(model, relation), statement->mode);
		else
			lock_table(model, ensure_table(model, relation), statement->mode);
	}
}

/*
 * Return the named table.  A command that names none works on all tables, so we
 * assume one table, "all tables", to stand for them.
 */
static Table *
table_or_all(Model *model, const RangeVar *relation)
{
	return ensure_table(model, relation != NULL
								   ? relation
								   : makeRangeVar("public", "all tables", -1));
}

/* Record the lock and the rewrite of CLUSTER or VACUUM FULL. */
static void
reorganize(Model *model, const RangeVar *relation, void *node)
{
	Table *table = table_or_all(model, relation);

	lock_family(model, table, AccessExclusiveLock);
	note_work(model,
			  (Work){WORK_REWRITE, CAUSE_REORGANIZE, table, .node = node});
}

void
apply_cluster(Model *model, ClusterStmt *statement)
{
	if (statement->relation == NULL ||
		ensure_table(model, statement->relation)->partitioned)
		model->step->outside_block = "CLUSTER";
	reorganize(model, statement->relation, statement);
}

/* Of VACUUM and ANALYZE, only VACUUM FULL blocks writers. */
void
apply_vacuum(Model *model, VacuumStmt *statement)
{
	if (statement->is_vacuumcmd)
		model->step->outside_block = "VACUUM";
	if (!option_is_on(statement->options, "full"))
		return;

	if (statement->rels == NIL)
		reorganize(model, NULL, statement);
	foreach_ptr (VacuumRelation, vacuum_relation, statement->rels)
		reorganize(model, vacuum_relation->relation, statement);
}

void
apply_reindex(Model *model, ReindexStmt *statement)
{
	bool concurrent = option_is_on(statement->params, "concurrently");
	Work work = {WORK_INDEX, CAUSE_REINDEX, .node = (Node *) statement};

	if (statement->kind == REINDEX_OBJECT_INDEX)
		work.subject = ensure_object(model, OBJECT_INDEX,
									 name_of_relation(statement->relation));
	work.table = work.subject != NULL
					 ? object_table(work.subject)
					 : table_or_all(model, statement->relation);
	if (work.table == NULL)
		return;

	if (concurrent || statement->relation == NULL || work.table->partitioned)
		model->step->outside_block =
			concurrent ? "REINDEX CONCURRENTLY" : "REINDEX";
	lock_table(model, work.table,
			   concurrent ? ShareUpdateExclusiveLock : ShareLock);
	if (work.table->object.assumed ||
		next_object(work.table->object.parts, OBJECT_INDEX, &(int){0}) != NULL)
		note_work(model, work);
}

/*
 * REFRESH MATERIALIZED VIEW.  A plain refresh is a rewrite that blocks the
 * view's readers.  A concurrent one is only a query.
 */
void
apply_refresh(Model *model, RefreshMatViewStmt *statement)
{
	Table *view = ensure_table(model, statement->relation);

	if (view->object.assumed)
		view->object.kind = OBJECT_MATVIEW;
	lock_table(model, view,
			   statement->concurrent ? ShareUpdateExclusiveLock
									 : AccessExclusiveLock);
	if (!statement->skipData)
		note_work(model,
				  (Work){statement->concurrent ? WORK_QUERY : WORK_REWRITE,
						 CAUSE_REFRESH, view, .node = (Node *) statement});
}
