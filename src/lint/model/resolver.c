/*
 * resolver.c
 *		Resolving the table and column names in a raw parse tree.
 *
 * We cannot use the server's parse analysis, since a migration's tables may not
 * exist yet.  Every part of the linter that needs to know what a query's names
 * mean asks here.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "lint/model/lookup.h"
#include "lint/model/resolver.h"

/* Return the table that a statement writes, or NULL if it is not DML. */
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

/* Is it a SELECT, INSERT, UPDATE, DELETE or MERGE? */
bool
is_query(const Node *node)
{
	return IsA(node, SelectStmt) || written_relation(node) != NULL;
}

/* The CommonTableExprs of a statement's own WITH clause */
List *
query_ctes(const Node *statement)
{
	WithClause *with = NULL;

	if (statement == NULL)
		return NIL;
	if (IsA(statement, SelectStmt))
		with = ((SelectStmt *) statement)->withClause;
	else if (IsA(statement, InsertStmt))
		with = ((InsertStmt *) statement)->withClause;
	else if (IsA(statement, UpdateStmt))
		with = ((UpdateStmt *) statement)->withClause;
	else if (IsA(statement, DeleteStmt))
		with = ((DeleteStmt *) statement)->withClause;
	else if (IsA(statement, MergeStmt))
		with = ((MergeStmt *) statement)->withClause;
	return with ? with->ctes : NIL;
}

static FromItem *
add_item(QueryLevel *level, const Alias *alias, const char *name)
{
	FromItem *source = palloc0(sizeof(FromItem));

	source->alias = alias != NULL ? alias->aliasname : name;
	level->items = lappend(level->items, source);
	return source;
}

/* The WITH query that a name stands for, or NULL if it names a table */
Node *
find_cte(const QueryLevel *level, const RangeVar *relation)
{
	for (; level != NULL && relation->schemaname == NULL; level = level->outer)
	{
		foreach_ptr (CommonTableExpr, cte, level->ctes)
			if (strcmp(cte->ctename, relation->relname) == 0)
				return cte->ctequery;
	}
	return NULL;
}

/*
 * Add a named table or WITH query.  If the level has a model that lacks the
 * table, the table is assumed to exist.
 */
static void
add_table(QueryLevel *level, RangeVar *relation)
{
	FromItem *source = add_item(level, relation->alias, relation->relname);

	source->subquery = find_cte(level, relation);
	if (source->subquery != NULL)
		return;
	source->relation = relation;
	if (level->model != NULL)
		source->table = ensure_table(level->model, relation);
}

/* Add a FROM item or a List of them, and the condition that goes with it. */
static void
add_from(QueryLevel *level, void *item, Node *condition)
{
	const ListCell *cell;

	check_stack_depth();
	if (item == NULL || IsA(item, List))
		foreach (cell, (List *) item)
			add_from(level, lfirst(cell), NULL);
	else if (IsA(item, RangeVar))
		add_table(level, item);
	else if (IsA(item, JoinExpr))
	{
		add_from(level, ((JoinExpr *) item)->larg, NULL);
		add_from(level, ((JoinExpr *) item)->rarg, ((JoinExpr *) item)->quals);
	}
	else if (IsA(item, RangeSubselect))
		add_item(level, ((RangeSubselect *) item)->alias, "")->subquery =
			((RangeSubselect *) item)->subquery;
	else if (IsA(item, RangeFunction))
		add_item(level, ((RangeFunction *) item)->alias, "");

	if (condition != NULL)
		level->conditions = lappend(level->conditions, condition);
}

/*
 * Collect the tables and subqueries that a query's names can refer to.  "model"
 * and "outer" may be NULL.
 */
QueryLevel
level_open(Model *model, const QueryLevel *outer, Node *query)
{
	QueryLevel level = {model};

	/* Add the written table before the WITH list, which cannot hide it. */
	add_from(&level, written_relation(query), NULL);
	level.outer = outer;
	level.ctes = query_ctes(query);

	if (IsA(query, SelectStmt))
		add_from(&level, ((SelectStmt *) query)->fromClause,
				 ((SelectStmt *) query)->whereClause);
	else if (IsA(query, UpdateStmt))
		add_from(&level, ((UpdateStmt *) query)->fromClause,
				 ((UpdateStmt *) query)->whereClause);
	else if (IsA(query, DeleteStmt))
		add_from(&level, ((DeleteStmt *) query)->usingClause,
				 ((DeleteStmt *) query)->whereClause);
	else if (IsA(query, MergeStmt))
		add_from(&level, ((MergeStmt *) query)->sourceRelation,
				 ((MergeStmt *) query)->joinCondition);
	return level;
}

/* Add each table that a tree names, at any depth, to one query level. */
static bool
add_every_table(Node *node, QueryLevel *level)
{
	if (node != NULL && IsA(node, RangeVar))
		add_table(level, (RangeVar *) node);
	return node && raw_expression_tree_walker(node, add_every_table, level);
}

/*
 * Make one level that holds "table", which may be NULL, and every table named
 * anywhere in the tree.  This finds a column's table even when the query
 * reaches the column through a subquery's output.
 */
QueryLevel
level_flattened(RangeVar *table, Node *tree)
{
	QueryLevel level = {0};

	add_from(&level, table, NULL);
	add_every_table(tree, &level);
	return level;
}

/* Return a reference's column name, or NULL for a star. */
const char *
reference_name(const ColumnRef *reference)
{
	return IsA(llast(reference->fields), String)
			   ? strVal(llast(reference->fields))
			   : NULL;
}

/* The table or alias before a column's name, or NULL */
const char *
reference_qualifier(const ColumnRef *reference)
{
	int length = list_length(reference->fields);

	return length > 1 ? strVal(list_nth(reference->fields, length - 2)) : NULL;
}

/*
 * Return the FROM item at this level that a column reference certainly belongs
 * to.  NULL means that the reference may be to an outer level, to a variable,
 * or to a column that the model lacks.
 */
FromItem *
level_resolve(const QueryLevel *level, const ColumnRef *reference)
{
	const char *qualifier = reference_qualifier(reference);
	const char *name = reference_name(reference);

	foreach_ptr (FromItem, source, level->items)
		if (qualifier != NULL
				? strcmp(qualifier, source->alias) == 0
				: name != NULL && source->table != NULL &&
					  find_column(level->model, source->table, name) != NULL)
			return source;
	return NULL;
}

/* The column that a reference names, at this level or an outer one, or NULL */
Column *
resolve_column(const QueryLevel *level, const ColumnRef *reference)
{
	for (; level != NULL; level = level->outer)
	{
		FromItem *source = level_resolve(level, reference);

		if (source != NULL)
			return source->table != NULL
					   ? find_column(level->model, source->table,
									 reference_name(reference))
					   : NULL;
	}
	return NULL;
}

/* The columns that a star stands for.  Sets *more if the model lacks some. */
List *
expand_star(const QueryLevel *level, const ColumnRef *star, bool *more)
{
	const char *qualifier = reference_qualifier(star);
	List *columns = NIL;

	foreach_ptr (FromItem, source, level->items)
	{
		if (qualifier != NULL && strcmp(qualifier, source->alias) != 0)
			continue;
		*more |= source->table == NULL || source->table->more_columns;
		foreach_object (Column, column,
						source->table != NULL ? source->table->object.parts
											  : NIL,
						OBJECT_COLUMN)
			columns = lappend(columns, column);
	}
	return columns;
}

/*
 * List the RangeVars of the tables that a column with this qualifier may belong
 * to, innermost first.  A NULL qualifier gives every table at every level.
 */
List *
visible_tables(const QueryLevel *level, const char *qualifier)
{
	List *tables = NIL;

	for (; level != NULL && (qualifier == NULL || tables == NIL);
		 level = level->outer)
		foreach_ptr (const FromItem, source, level->items)
			if (source->relation != NULL &&
				(qualifier == NULL || strcmp(qualifier, source->alias) == 0))
				tables = lappend(tables, source->relation);
	return tables;
}
