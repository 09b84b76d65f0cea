/*
 * scope.c
 *		What the names in one level of a raw query stand for.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "lint/schema/build.h"
#include "lint/schema/scope.h"

/* The table that a statement writes to, or NULL if it is of another kind */
RangeVar *
written_relation(const Node *statement)
{
	if (IsA(statement, InsertStmt))
		return ((const InsertStmt *) statement)->relation;
	if (IsA(statement, UpdateStmt))
		return ((const UpdateStmt *) statement)->relation;
	if (IsA(statement, DeleteStmt))
		return ((const DeleteStmt *) statement)->relation;
	if (IsA(statement, MergeStmt))
		return ((const MergeStmt *) statement)->relation;
	return NULL;
}

bool
is_query(const Node *node)
{
	return IsA(node, SelectStmt) || written_relation(node) != NULL;
}

static Source *
add_source(Scope *scope, const Alias *alias, const char *name)
{
	Source *source = palloc0(sizeof(Source));

	source->alias = alias != NULL ? alias->aliasname : name;
	scope->sources = lappend(scope->sources, source);
	return source;
}

static Node *
find_cte(const Scope *scope, const RangeVar *relation)
{
	ListCell *cell;

	for (; scope != NULL && relation->schemaname == NULL; scope = scope->outer)
	{
		foreach (cell, scope->ctes)
		{
			if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename,
					   relation->relname) == 0)
				return lfirst_node(CommonTableExpr, cell)->ctequery;
		}
	}
	return NULL;
}

static void
add_condition(Scope *scope, Node *condition)
{
	if (condition != NULL)
		scope->conditions = lappend(scope->conditions, condition);
}

static void
add_from_item(Scope *scope, Node *item)
{
	check_stack_depth();
	if (IsA(item, RangeVar))
	{
		RangeVar *relation = (RangeVar *) item;
		Source *source = add_source(scope, relation->alias, relation->relname);

		source->subquery = find_cte(scope, relation);
		if (source->subquery == NULL)
			source->table = mention_table(scope->model, relation);
	}
	else if (IsA(item, JoinExpr))
	{
		add_from_item(scope, ((JoinExpr *) item)->larg);
		add_from_item(scope, ((JoinExpr *) item)->rarg);
		add_condition(scope, ((JoinExpr *) item)->quals);
	}
	else if (IsA(item, RangeSubselect))
		add_source(scope, ((RangeSubselect *) item)->alias, "")->subquery =
			((RangeSubselect *) item)->subquery;
	else if (IsA(item, RangeFunction))
		add_source(scope, ((RangeFunction *) item)->alias, "");
}

static void
add_clauses(Scope *scope, const WithClause *with, const List *from, Node *where)
{
	const ListCell *cell;

	scope->ctes = with != NULL ? with->ctes : NIL;
	foreach (cell, from)
		add_from_item(scope, lfirst(cell));
	add_condition(scope, where);
}

Scope
scope_open(Model *model, const Scope *outer, Node *query)
{
	Scope scope = {model, outer};
	RangeVar *written = written_relation(query);

	if (written != NULL)
		add_source(&scope, written->alias, written->relname)->table =
			mention_table(model, written);

	if (IsA(query, SelectStmt))
	{
		SelectStmt *select = (SelectStmt *) query;

		add_clauses(&scope, select->withClause, select->fromClause,
					select->whereClause);
	}
	else if (IsA(query, UpdateStmt))
	{
		UpdateStmt *update = (UpdateStmt *) query;

		add_clauses(&scope, update->withClause, update->fromClause,
					update->whereClause);
	}
	else if (IsA(query, DeleteStmt))
	{
		DeleteStmt *delete = (DeleteStmt *) query;

		add_clauses(&scope, delete->withClause, delete->usingClause,
					delete->whereClause);
	}
	else if (IsA(query, MergeStmt))
	{
		MergeStmt *merge = (MergeStmt *) query;

		add_clauses(&scope, merge->withClause,
					list_make1(merge->sourceRelation), merge->joinCondition);
	}
	else
		add_clauses(&scope, castNode(InsertStmt, query)->withClause, NIL, NULL);
	return scope;
}

/* NULL for a star */
const char *
reference_name(const ColumnRef *reference)
{
	return IsA(llast(reference->fields), String)
			   ? strVal(llast(reference->fields))
			   : NULL;
}

const char *
reference_qualifier(const ColumnRef *reference)
{
	int length = list_length(reference->fields);

	return length > 1 ? strVal(list_nth(reference->fields, length - 2)) : NULL;
}

/*
 * The source at this level that a reference certainly belongs to.  Otherwise it
 * may be to an outer level, to a variable, or to a column that the model lacks.
 */
Source *
scope_resolve(const Scope *scope, const ColumnRef *reference)
{
	const char *qualifier = reference_qualifier(reference);
	const char *name = reference_name(reference);
	ListCell *cell;

	foreach (cell, scope->sources)
	{
		Source *source = lfirst(cell);

		if (qualifier != NULL
				? strcmp(qualifier, source->alias) == 0
				: name != NULL && source->table != NULL &&
					  find_column(scope->model, source->table, name) != NULL)
			return source;
	}
	return NULL;
}
