/*
 * used_names.c
 *		The tables, columns and functions that a raw statement names.
 *
 * Nothing is looked up in the model here, because the rule broken-dependent is
 * looking for exactly those names that no longer resolve.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "lint/model/resolver.h"
#include "lint/query/used_names.h"

/* The state of the walk at one level of a query */
typedef struct NameWalk
{
	UsedNames *used;
	QueryLevel level;
	Node *query; /* NULL if we are not inside a query */
} NameWalk;

/* Record a use of a column that may belong to any of these tables. */
static void
add_column(NameWalk *walk, List *tables, const char *name, bool assigned)
{
	UsedColumn *column;

	if (tables == NIL)
		return;
	column = palloc(sizeof(UsedColumn));
	*column = (UsedColumn){tables, name, assigned};
	walk->used->columns = lappend(walk->used->columns, column);
}

/* Does the reference name an output column, as in ORDER BY? */
static bool
names_output(const Node *query, const ColumnRef *reference, const char *name)
{
	const List *outputs = query != NULL && IsA(query, SelectStmt)
							  ? ((SelectStmt *) query)->targetList
							  : NIL;

	foreach_ptr (const ResTarget, output, outputs)
		if (output->name != NULL && strcmp(output->name, name) == 0)
			return reference->location >
				   llast_node(ResTarget, outputs)->location;
	return false;
}

/* Record a column reference, with the tables that it may belong to. */
static void
add_reference(NameWalk *walk, const ColumnRef *reference)
{
	const char *qualifier = reference_qualifier(reference);
	const char *name = reference_name(reference);

	if (qualifier != NULL)
	{
		const char *first = strVal(linitial(reference->fields));
		List *tables = visible_tables(&walk->level, qualifier);

		add_column(walk, tables, name, false);
		if (tables == NIL && IsA(lsecond(reference->fields), String) &&
			(strcmp(first, "new") == 0 || strcmp(first, "old") == 0))
			walk->used->row_fields = lappend(
				walk->used->row_fields, strVal(lsecond(reference->fields)));
	}
	else if (name == NULL)
	{
		foreach_ptr (FromItem, item, walk->level.items)
			if (item->relation != NULL)
				add_column(walk, list_make1(item->relation), NULL, false);
	}
	else if (!names_output(walk->query, reference, name))
	{
		/* An unqualified name may be a column, or a table's whole row. */
		add_column(walk, visible_tables(&walk->level, NULL), name, false);
		add_column(walk, visible_tables(&walk->level, name), NULL, false);
	}
}

/* Record the columns that the current query assigns. */
static void
add_assignments(NameWalk *walk, const List *targets)
{
	foreach_ptr (ResTarget, target, targets)
		add_column(walk, list_make1(written_relation(walk->query)),
				   target->name, true);
}

/* Walk a tree, and record the tables, columns and functions that it names. */
static bool
collect(Node *node, NameWalk *walk)
{
	UsedNames *used = walk->used;
	NameWalk inner = {used, walk->level};

	check_stack_depth();

	/* FOR UPDATE OF names only aliases, and INTO names a new table. */
	if (node == NULL || IsA(node, LockingClause) || IsA(node, IntoClause))
		return false;

	/* The query that gives an INSERT its rows cannot see the target table. */
	if (walk->query != NULL && IsA(walk->query, InsertStmt) &&
		node == ((InsertStmt *) walk->query)->selectStmt)
	{
		inner.level.items = NIL;
		return collect(node, &inner);
	}
	if (is_query(node))
	{
		inner = (NameWalk){used, level_open(NULL, &walk->level, node), node};
		walk = &inner;
	}

	if (IsA(node, RangeVar) &&
		find_cte(&walk->level, (RangeVar *) node) == NULL)
		used->tables = lappend(used->tables, node);
	else if (IsA(node, ColumnRef))
		add_reference(walk, (ColumnRef *) node);
	else if (IsA(node, FuncCall))
		used->calls = lappend(used->calls, node);
	else if (IsA(node, InsertStmt))
		add_assignments(walk, ((InsertStmt *) node)->cols);
	else if (IsA(node, UpdateStmt))
		add_assignments(walk, ((UpdateStmt *) node)->targetList);
	else if (IsA(node, OnConflictClause))
		add_assignments(walk, ((OnConflictClause *) node)->targetList);
	else if (IsA(node, MergeWhenClause))
		add_assignments(walk, ((MergeWhenClause *) node)->targetList);
	return raw_expression_tree_walker(node, collect, walk);
}

/* Add the names in any statement.  Most utility statements give none. */
void
used_names_collect(UsedNames *used, Node *statement)
{
	NameWalk walk = {used};

	CHECK_FOR_INTERRUPTS();
	if (IsA(statement, CreateTableAsStmt))
		statement = ((CreateTableAsStmt *) statement)->query;

	if (is_query(statement))
		collect(statement, &walk);
	else if (IsA(statement, CallStmt))
		collect((Node *) ((CallStmt *) statement)->funccall, &walk);
	else if (IsA(statement, RefreshMatViewStmt))
		collect((Node *) ((RefreshMatViewStmt *) statement)->relation, &walk);
	else if (IsA(statement, TruncateStmt))
		collect((Node *) ((TruncateStmt *) statement)->relations, &walk);
}
