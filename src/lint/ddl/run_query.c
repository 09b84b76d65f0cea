/*
 * run_query.c
 *		Recording the tables that a query writes and scans.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "lint/ddl/run_query.h"
#include "lint/ddl/selectivity.h"
#include "lint/ddl/sequence.h"
#include "lint/ddl/session.h"
#include "lint/model/lookup.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/state.h"
#include "lint/model/term.h"

typedef struct RunWalk
{
	Model *model;
	const QueryLevel *level;
	Node *statement;
	const Node *probe; /* the subquery of the EXISTS that is being walked */
	bool is_idle;	   /* is it in a query that reads no rows? */
} RunWalk;

/* Note that a table is empty, so that none of its columns needs a backfill. */
void
table_emptied(Table *table)
{
	foreach_object (Column, column, table->object.parts, OBJECT_COLUMN)
		column->unfilled = false;
}

/* Note that the columns of a SET list no longer need a backfill. */
static void
fill_columns(Model *model, const Table *table, const List *targets)
{
	foreach_ptr (ResTarget, target, table != NULL ? targets : NIL)
	{
		Column *column = find_column(model, table, target->name);

		if (column != NULL)
			column->unfilled = false;
	}
}

/*
 * DELETE ... WHERE column IS NULL counts as a backfill of that column, since it
 * leaves no nulls.
 */
static void
nulls_deleted(Model *model, const Table *table, const Node *condition)
{
	const BoolExpr *either = (const BoolExpr *) condition;
	const NullTest *test = (const NullTest *) condition;

	check_stack_depth();
	if (condition == NULL)
		return;
	if (IsA(either, BoolExpr) && either->boolop == OR_EXPR)
		foreach_ptr (Node, child, either->args)
			nulls_deleted(model, table, child);
	else if (IsA(test, NullTest) && test->nulltesttype == IS_NULL &&
			 IsA(test->arg, ColumnRef))
	{
		const char *name = reference_name((ColumnRef *) test->arg);
		Column *column = name != NULL ? find_column(model, table, name) : NULL;

		if (column != NULL)
			column->unfilled = false;
	}
}

/*
 * Is the statement in a loop that can take it through a whole table, however
 * few rows it touches each time?
 */
static bool
loops_over_table(const Model *model)
{
	Looping loop = model->step->source->loop;

	return loop == LOOP_OPEN || (loop == LOOP_ROWS && model->block_scanned);
}

/* Record one Change to a statement's target table. */
static void
note_write(Model *model, ChangeKind kind, const FromItem *target,
		   Node *statement, const List *assignments)
{
	note_change(model, kind, target->table, statement)->whole_table =
		kind != CHANGE_INSERT && (!target->few || loops_over_table(model));
	fill_columns(model, target->table, assignments);
}

/* Record a Change for each action of a MERGE that writes. */
static void
note_merge(Model *model, const FromItem *target, MergeStmt *statement)
{
	foreach_ptr (MergeWhenClause, clause, statement->mergeWhenClauses)
	{
		if (clause->commandType == CMD_UPDATE)
			note_write(model, CHANGE_UPDATE, target, (Node *) statement,
					   clause->targetList);
		else if (clause->commandType != CMD_NOTHING)
			note_write(model,
					   clause->commandType == CMD_INSERT ? CHANGE_INSERT
														 : CHANGE_DELETE,
					   target, (Node *) statement, NIL);
	}
}

/* Record the lock and the Changes of an INSERT, UPDATE, DELETE or MERGE. */
static void
note_writes(QueryLevel *level, Node *statement)
{
	Model *model = level->model;
	FromItem *target = linitial(level->items);

	level_find_few(level, false);
	target->few |= reads_no_rows(statement);
	lock_table(model, target->table, RowExclusiveLock);

	if (IsA(statement, InsertStmt))
	{
		OnConflictClause *conflict =
			((InsertStmt *) statement)->onConflictClause;

		note_write(model, CHANGE_INSERT, target, statement,
				   conflict != NULL ? conflict->targetList : NIL);
	}
	else if (IsA(statement, UpdateStmt))
		note_write(model, CHANGE_UPDATE, target, statement,
				   ((UpdateStmt *) statement)->targetList);
	else if (IsA(statement, DeleteStmt))
	{
		note_write(model, CHANGE_DELETE, target, statement, NIL);
		if (level->conditions == NIL)
			table_emptied(target->table);
		else
			nulls_deleted(model, target->table,
						  ((DeleteStmt *) statement)->whereClause);
	}
	else
		note_merge(model, target, (MergeStmt *) statement);
}

/* Record a scan of a table, or for a view, of the tables under it. */
static void
note_scan(RunWalk *walk, Table *table)
{
	List *tables = list_make1(table);

	for (int i = 0; i < list_length(tables); i++)
	{
		table = list_nth(tables, i);
		note_work(walk->model, (Work){WORK_QUERY, CAUSE_QUERY, table,
									  .node = walk->statement});
		foreach_object (Object, used,
						table->object.kind == OBJECT_VIEW ? table->object.uses
														  : NIL,
						OBJECT_ANY)
		{
			if (kind_is_table(used->kind))
				tables = list_append_unique_ptr(tables, used);
		}
	}
}

/*
 * Record a scan of each table of which a query level reads more than a few
 * rows.
 */
static void
note_scans(RunWalk *walk, QueryLevel *level, Node *query)
{
	if (IsA(query, InsertStmt) || stops_early(level, query) ||
		(query == walk->probe && level->conditions == NIL))
		return;

	level_find_few(level, true);
	if (!IsA(query, SelectStmt) && loops_over_table(walk->model))
		((FromItem *) linitial(level->items))->few = false;
	foreach_ptr (FromItem, source, level->items)
		if (source->table != NULL && !source->few)
			note_scan(walk, source->table);
}

/* Return the value that follows a key among a call's arguments, or NULL. */
static const char *
paired_argument(const FuncCall *call, const char *key)
{
	for (int i = 0; i + 1 < list_length(call->args); i += 2)
	{
		const char *name = constant_text(list_nth(call->args, i));

		if (name != NULL && strcmp(name, key) == 0)
			return constant_text(list_nth(call->args, i + 1));
	}
	return NULL;
}

/* Take a table's size from a dump's call of pg_restore_relation_stats(). */
static void
apply_statistics(Model *model, const FuncCall *call)
{
	QualifiedName name = {paired_argument(call, "schemaname"),
						  paired_argument(call, "relname")};
	const char *rows = paired_argument(call, "reltuples");
	const char *pages = paired_argument(call, "relpages");
	Table *table = name.name ? search_for(model, OBJECT_TABLE, name) : NULL;

	if (table != NULL && kind_is_table(table->object.kind) && rows && pages)
		table_set_size(table, strtod(rows, NULL),
					   (BlockNumber) strtol(pages, NULL, 10));
}

/*
 * Apply a function call.  We know a few built-in functions.  In a user's
 * function we look only for UPDATEs, since a backfill is often a function.
 */
static void
apply_call(Model *model, FuncCall *call)
{
	const char *name = strVal(llast(call->funcname));
	Routine *routine =
		routine_called(model, call->funcname, list_length(call->args));

	if (strcmp(name, "setval") == 0 && list_length(call->args) >= 2)
		apply_setval(model, call);
	else if (strcmp(name, "set_config") == 0 && list_length(call->args) == 3)
		apply_set_config(model, call);
	else if (strcmp(name, "pg_restore_relation_stats") == 0)
		apply_statistics(model, call);

	foreach_ptr (UpdateStmt, update,
				 routine != NULL ? routine_trees(model, routine) : NIL)
		if (IsA(update, UpdateStmt))
			fill_columns(model, find_table(model, update->relation),
						 update->targetList);
}

static bool walk_node(Node *node, RunWalk *walk);

/*
 * Record the writes and scans of one query, and then those of its subqueries.
 */
static void
walk_query(Node *query, RunWalk *outer)
{
	QueryLevel level = level_open(outer->model, outer->level, query);
	RunWalk walk = {outer->model, &level, outer->statement};
	int earlier_work = list_length(walk.model->step->work);

	/* A WITH query that writes runs even if its rows are never read. */
	walk.is_idle =
		reads_no_rows(query) || (outer->is_idle && IsA(query, SelectStmt));

	if (!IsA(query, SelectStmt))
		note_writes(&level, query);
	if (!walk.is_idle)
		note_scans(outer, &level, query);
	raw_expression_tree_walker(query, walk_node, &walk);

	if (IsA(query, InsertStmt) &&
		list_length(walk.model->step->work) > earlier_work)
		((FromItem *) linitial(level.items))->table->held_rows = true;
}

/* Apply the queries and function calls in a tree. */
static bool
walk_node(Node *node, RunWalk *walk)
{
	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();

	if (is_query(node))
	{
		walk_query(node, walk);
		return false;
	}
	if (IsA(node, FuncCall))
		apply_call(walk->model, (FuncCall *) node);
	else if (IsA(node, SubLink) &&
			 ((SubLink *) node)->subLinkType == EXISTS_SUBLINK)
		walk->probe = ((SubLink *) node)->subselect;
	return raw_expression_tree_walker(node, walk_node, walk);
}

/* Run a SELECT, INSERT, UPDATE, DELETE or MERGE, or the call in a CALL. */
void
query_run(Model *model, Node *query)
{
	walk_node(query, &(RunWalk){model, NULL, query});
}

void
apply_copy(Model *model, CopyStmt *statement)
{
	Table *table = statement->relation != NULL
					   ? ensure_table(model, statement->relation)
					   : NULL;

	if (table == NULL)
		query_run(model, statement->query);
	else if (statement->is_from)
	{
		lock_table(model, table, RowExclusiveLock);
		note_change(model, CHANGE_INSERT, table, statement);
	}
	else
		note_work(model, (Work){WORK_QUERY, CAUSE_QUERY, table,
								.node = (Node *) statement});
}
