/*
 * mention.c
 *		The tables, columns and functions that a raw statement names.
 *
 * Nothing is looked up here: a name that no longer resolves is just what
 * broken-dependent is looking for.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "lint/rules/clause.h"
#include "lint/rules/mention.h"

/* What names mean at one level of a query */
typedef struct Scope
{
	Mentions *mentions;
	struct Scope *outer;
	List *tables;	   /* RangeVars */
	List *queries;	   /* CommonTableExprs, which hide tables */
	RangeVar *target;  /* of an INSERT, UPDATE or MERGE */
	Node *insert_rows; /* an INSERT's query, which cannot see the target */
	List *outputs;	   /* a SELECT's ResTargets */
} Scope;

static bool walk(Node *node, Scope *scope);

static bool
names_with_query(const Scope *scope, const RangeVar *name)
{
	ListCell *cell;

	for (; scope != NULL && name->schemaname == NULL; scope = scope->outer)
		foreach (cell, scope->queries)
			if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename,
					   name->relname) == 0)
				return true;
	return false;
}

/* Bring the tables of a FROM list, or of one of its items, into scope. */
static void
add_tables(Scope *scope, Node *from)
{
	ListCell *cell;

	check_stack_depth();
	if (from == NULL)
		return;
	if (IsA(from, List))
		foreach (cell, (List *) from)
			add_tables(scope, lfirst(cell));
	else if (IsA(from, JoinExpr))
	{
		add_tables(scope, ((JoinExpr *) from)->larg);
		add_tables(scope, ((JoinExpr *) from)->rarg);
	}
	else if (IsA(from, RangeVar) && !names_with_query(scope, (RangeVar *) from))
		scope->tables = lappend(scope->tables, from);
}

/* The tables in scope that go by this name, or all of them if it is NULL */
static List *
visible_tables(const Scope *scope, const char *name)
{
	List *tables = NIL;
	ListCell *cell;

	for (; scope != NULL; scope = scope->outer)
		foreach (cell, scope->tables)
		{
			RangeVar *table = lfirst(cell);

			if (name == NULL)
				tables = lappend(tables, table);
			else if (strcmp(name, range_alias(table)) == 0)
				return list_make1(table);
		}
	return tables;
}

static void
add_column(Scope *scope, List *tables, const char *name, bool assigned)
{
	ColumnMention *column;

	if (tables == NIL)
		return;
	column = palloc(sizeof(ColumnMention));
	*column = (ColumnMention){tables, name, assigned};
	scope->mentions->columns = lappend(scope->mentions->columns, column);
}

/* Is this a use, as in ORDER BY, of a name that the select list gives? */
static bool
names_output(const Scope *scope, const ColumnRef *reference, const char *name)
{
	ListCell *cell;

	foreach (cell, scope->outputs)
	{
		const ResTarget *output = lfirst(cell);

		if (output->name != NULL && strcmp(output->name, name) == 0)
			return reference->location >
				   llast_node(ResTarget, scope->outputs)->location;
	}
	return false;
}

static void
add_reference(Scope *scope, const ColumnRef *reference)
{
	int length = list_length(reference->fields);
	Node *last = llast(reference->fields);
	const char *name = IsA(last, String) ? strVal(last) : NULL;

	if (length > 1)
	{
		const char *first = strVal(linitial(reference->fields));
		List *tables = visible_tables(
			scope, strVal(list_nth(reference->fields, length - 2)));

		add_column(scope, tables, name, false);
		if (tables == NIL && IsA(lsecond(reference->fields), String) &&
			(strcmp(first, "new") == 0 || strcmp(first, "old") == 0))
			scope->mentions->row_fields =
				lappend(scope->mentions->row_fields,
						strVal(lsecond(reference->fields)));
	}
	else if (name == NULL)
	{
		ListCell *cell;

		foreach (cell, scope->tables)
			add_column(scope, list_make1(lfirst(cell)), NULL, false);
	}
	else if (!names_output(scope, reference, name))
	{
		add_column(scope, visible_tables(scope, NULL), name, false);
		add_column(scope, visible_tables(scope, name), NULL, false);
	}
}

static void
add_assignments(Scope *scope, const List *targets)
{
	ListCell *cell;

	foreach (cell, targets)
		add_column(scope, list_make1(scope->target),
				   lfirst_node(ResTarget, cell)->name, true);
}

static void
open_scope(Scope *scope, const WithClause *with, RangeVar *target, void *from)
{
	scope->queries = with != NULL ? with->ctes : NIL;
	scope->target = target;
	if (target != NULL)
		scope->tables = list_make1(target);
	add_tables(scope, from);
}

/* Walk a query in a scope of its own.  False if the node is not a query. */
static bool
walk_query(Node *node, Scope *outer)
{
	Scope scope = {outer->mentions, outer};

	if (IsA(node, SelectStmt))
	{
		SelectStmt *select = (SelectStmt *) node;

		open_scope(&scope, select->withClause, NULL, select->fromClause);
		scope.outputs = select->targetList;
	}
	else if (IsA(node, InsertStmt))
	{
		InsertStmt *insert = (InsertStmt *) node;

		open_scope(&scope, insert->withClause, insert->relation, NULL);
		add_assignments(&scope, insert->cols);
		scope.insert_rows = insert->selectStmt;
	}
	else if (IsA(node, UpdateStmt))
	{
		UpdateStmt *update = (UpdateStmt *) node;

		open_scope(&scope, update->withClause, update->relation,
				   update->fromClause);
		add_assignments(&scope, update->targetList);
	}
	else if (IsA(node, DeleteStmt))
	{
		DeleteStmt *delete = (DeleteStmt *) node;

		open_scope(&scope, delete->withClause, delete->relation,
				   delete->usingClause);
	}
	else if (IsA(node, MergeStmt))
	{
		MergeStmt *merge = (MergeStmt *) node;

		open_scope(&scope, merge->withClause, merge->relation,
				   merge->sourceRelation);
	}
	else
		return false;

	raw_expression_tree_walker(node, walk, &scope);
	return true;
}

static bool
walk(Node *node, Scope *scope)
{
	Mentions *mentions = scope->mentions;

	check_stack_depth();

	/* FOR UPDATE OF names aliases, and INTO a table that is yet to be. */
	if (node == NULL || IsA(node, LockingClause) || IsA(node, IntoClause))
		return false;

	if (node == scope->insert_rows)
	{
		Scope hidden = {mentions, scope->outer, .queries = scope->queries};

		return walk(node, &hidden);
	}
	if (walk_query(node, scope))
		return false;

	if (IsA(node, RangeVar) && !names_with_query(scope, (RangeVar *) node))
		mentions->tables = lappend(mentions->tables, node);
	else if (IsA(node, ColumnRef))
		add_reference(scope, (ColumnRef *) node);
	else if (IsA(node, FuncCall))
		mentions->calls = lappend(mentions->calls, node);
	else if (IsA(node, OnConflictClause))
		add_assignments(scope, ((OnConflictClause *) node)->targetList);
	else if (IsA(node, MergeWhenClause))
		add_assignments(scope, ((MergeWhenClause *) node)->targetList);
	return raw_expression_tree_walker(node, walk, scope);
}

/* Add the names in any statement.  Most utility statements give none. */
void
mentions_collect(Mentions *mentions, Node *statement)
{
	Scope scope = {mentions};

	CHECK_FOR_INTERRUPTS();
	switch (nodeTag(statement))
	{
		case T_CallStmt:
			walk((Node *) ((CallStmt *) statement)->funccall, &scope);
			break;
		case T_CreateTableAsStmt:
			walk_query(((CreateTableAsStmt *) statement)->query, &scope);
			break;
		case T_RefreshMatViewStmt:
			walk((Node *) ((RefreshMatViewStmt *) statement)->relation, &scope);
			break;
		case T_TruncateStmt:
			walk((Node *) ((TruncateStmt *) statement)->relations, &scope);
			break;
		default:
			walk_query(statement, &scope);
	}
}
