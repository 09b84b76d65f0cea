/*
 * update.c
 *		Representing UPDATE, ON CONFLICT DO UPDATE and MERGE alike, as an
 *		Update.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "lint/model/resolver.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"

typedef struct ColumnSearch
{
	const Update *update;
	const char *column;
	bool qualified_only;
} ColumnSearch;

/*
 * Return one column's value.  In "(a, b) = (x, y)", the parser gives each
 * column the whole row.
 */
static Node *
own_value(Node *value)
{
	MultiAssignRef *multiple = (MultiAssignRef *) value;
	List *row;

	if (!IsA(value, MultiAssignRef))
		return value;
	if (!IsA(multiple->source, RowExpr))
		return multiple->source;
	row = ((RowExpr *) multiple->source)->args;
	return multiple->colno <= list_length(row)
			   ? list_nth(row, multiple->colno - 1)
			   : value;
}

/* Copy "common", and add the alias, assignments and condition of one update. */
static Update *
make_update(Update common, const RangeVar *target, List *targets, Node *where)
{
	Update *update = palloc(sizeof(Update));
	ListCell *cell;

	*update = common;
	update->alias = range_alias(target);
	update->where = where;
	foreach (cell, targets)
	{
		Assignment *assignment = palloc(sizeof(Assignment));

		assignment->column = lfirst_node(ResTarget, cell)->name;
		assignment->value = own_value(lfirst_node(ResTarget, cell)->val);
		update->assignments = lappend(update->assignments, assignment);
	}
	return update;
}

/*
 * List an Update for each UPDATE action, with the join's and the action's
 * conditions.
 */
static List *
merge_updates(Update common, const MergeStmt *merge)
{
	List *updates = NIL;

	common.sources = list_make1(merge->sourceRelation);
	foreach_ptr (MergeWhenClause, when, merge->mergeWhenClauses)
	{
		Node *where = merge->joinCondition;

		if (when->commandType != CMD_UPDATE)
			continue;
		if (when->condition)
			where = (Node *) makeBoolExpr(
				AND_EXPR, list_make2(where, when->condition), -1);
		updates = lappend(updates, make_update(common, merge->relation,
											   when->targetList, where));
	}
	return updates;
}

/* List the Updates of one Change.  A MERGE can have several. */
List *
step_updates(Model *model, const Step *step, const Change *change)
{
	Update common = {.model = model, .table = (Table *) change->object};
	UpdateStmt *update = (UpdateStmt *) change->node;
	InsertStmt *insert = (InsertStmt *) change->node;

	if (change->kind != CHANGE_UPDATE && change->kind != CHANGE_INSERT)
		return NIL;
	common.ctes = query_ctes(step->source->tree);

	if (IsA(update, UpdateStmt))
	{
		common.sources = update->fromClause;
		return list_make1(make_update(common, update->relation,
									  update->targetList, update->whereClause));
	}
	if (IsA(insert, InsertStmt) && change->kind == CHANGE_INSERT &&
		insert->onConflictClause && insert->onConflictClause->targetList)
	{
		common.sources = list_make1(insert->selectStmt);
		return list_make1(make_update(common, insert->relation,
									  insert->onConflictClause->targetList,
									  insert->onConflictClause->whereClause));
	}
	if (IsA(change->node, MergeStmt) && change->kind == CHANGE_UPDATE)
		return merge_updates(common, (MergeStmt *) change->node);
	return NIL;
}

/* If the node is a column of the row being updated, return its name. */
const char *
update_column(const Update *update, Node *node)
{
	const char *qualifier = clause_qualifier(node);

	if (qualifier && strcmp(qualifier, update->alias) != 0)
		return NULL;
	return clause_column(node);
}

/* Does a subquery have a table of its own under this alias? */
static bool
hides_alias(SelectStmt *select, const char *alias)
{
	foreach_ptr (RangeVar, range,
				 clause_collect((Node *) select->fromClause, T_RangeVar))
		if (strcmp(range_alias(range), alias) == 0)
			return true;
	return false;
}

static bool
reads_walker(Node *node, void *context)
{
	ColumnSearch search = *(ColumnSearch *) context;

	if (node == NULL)
		return false;
	if (IsA(node, ColumnRef))
	{
		const char *column = update_column(search.update, node);

		return column && strcmp(column, search.column) == 0 &&
			   (!search.qualified_only || clause_qualifier(node));
	}

	/* An unqualified name in a subquery probably belongs to its own tables. */
	if (IsA(node, SelectStmt))
	{
		SelectStmt *select = (SelectStmt *) node;

		if (hides_alias(select, search.update->alias))
			return false;
		if (clause_collect((Node *) select->fromClause, T_RangeVar) != NIL)
			search.qualified_only = true;
	}
	return raw_expression_tree_walker(node, reads_walker, &search);
}

/* Does an expression read this column of the row being updated? */
bool
update_reads(const Update *update, Node *node, const char *column)
{
	ColumnSearch search = {update, column, false};

	return reads_walker(node, &search);
}

/* Does an expression read any column that the update assigns? */
bool
update_reads_assigned(const Update *update, Node *node)
{
	foreach_ptr (Assignment, assignment, update->assignments)
		if (update_reads(update, node, assignment->column))
			return true;
	return false;
}

/* Return the value assigned to a column, or NULL.  "column" may be NULL. */
Node *
update_value(const Update *update, const char *column)
{
	foreach_ptr (Assignment, assignment, update->assignments)
		if (column && strcmp(assignment->column, column) == 0)
			return assignment->value;
	return NULL;
}

/* List a tree, and the queries of the CTEs that it reads, directly or not. */
List *
dml_inputs(Node *reader, List *ctes)
{
	List *inputs = list_make1(reader);

	/* A CTE can read only those before it. */
	for (int i = list_length(ctes) - 1; i >= 0; i--)
	{
		CommonTableExpr *cte = list_nth(ctes, i);

		if (clause_reads_table((Node *) inputs, cte->ctename))
			inputs = lappend(inputs, cte->ctequery);
	}
	return inputs;
}

/* Is the node this column of the row being updated, perhaps under casts? */
bool
update_is_column(const Update *update, Node *node, const char *column)
{
	const char *name = update_column(update, node);

	return name && strcmp(name, column) == 0;
}
