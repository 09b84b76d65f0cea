/*
 * stored_query.c
 *		The dependencies and output columns of a stored query, such as a
 *		view's.
 *
 * For an object read from the catalog, pg_depend and pg_attribute give these.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_target.h"

#include "lint/ddl/stored_query.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/resolver.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/type.h"
#include "lint/model/volatility.h"

typedef struct UseWalk
{
	Model *model;
	Object *user;
	const QueryLevel *level;
} UseWalk;

/*
 * Record a dependency on the column that a reference names, or on all for a
 * "*".
 */
static void
use_reference(UseWalk *walk, const ColumnRef *reference)
{
	List *columns;

	if (walk->level == NULL)
		return;
	columns = reference_name(reference) != NULL
				  ? list_make1(resolve_column(walk->level, reference))
				  : expand_star(walk->level, reference, &(bool){false});
	foreach_object (Object, column, columns, OBJECT_COLUMN)
		object_use(walk->model, walk->user, column);
}

/*
 * Walk a tree, and record a dependency on each table, column, type and
 * function.
 */
static bool
use_names(Node *node, UseWalk *walk)
{
	if (node == NULL)
		return false;

	if (is_query(node))
	{
		QueryLevel level = level_open(walk->model, walk->level, node);

		foreach_ptr (FromItem, item, level.items)
			object_use(walk->model, walk->user, (Object *) item->table);
		return raw_expression_tree_walker(
			node, use_names, (&(UseWalk){walk->model, walk->user, &level}));
	}

	if (IsA(node, ColumnRef))
		use_reference(walk, (ColumnRef *) node);
	else if (IsA(node, TypeName))
		object_use(
			walk->model, walk->user,
			(Object *) type_from_name(walk->model, (TypeName *) node, NULL)
				.user);
	else if (IsA(node, FuncCall))
	{
		FuncCall *call = (FuncCall *) node;

		if (builtin_volatility(call->funcname, list_length(call->args)) == '\0')
			object_use(walk->model, walk->user,
					   (Object *) routine_called(walk->model, call->funcname,
												 list_length(call->args)));
	}
	return raw_expression_tree_walker(node, use_names, walk);
}

/*
 * Make "user" depend on everything that a query or expression names.  If
 * "table" is not NULL, unqualified columns, NEW and OLD refer to it.
 */
void
query_depend(Model *model, Object *user, Node *query, Table *table)
{
	FromItem aliases[] = {
		{table != NULL ? table->object.name : "", .table = table},
		{"new", .table = table},
		{"old", .table = table}};
	QueryLevel level = {
		model, .items = list_make3(&aliases[0], &aliases[1], &aliases[2])};

	use_names(query, &(UseWalk){model, user, table != NULL ? &level : NULL});
}

typedef struct OutputColumns
{
	Table *table;
	const List *names; /* Strings that override the query's */
	int count;
} OutputColumns;

/* Add the query's next output column, under any name that overrides "name". */
static void
add_output(Model *model, OutputColumns *output, const char *name,
		   ColumnType type)
{
	Column *column;

	if (output->count < list_length(output->names))
		name = strVal(list_nth(output->names, output->count));
	output->count++;

	column = find_column(model, output->table, name);
	if (column == NULL)
		column =
			object_make(model, OBJECT_COLUMN, &output->table->object, name);
	column_set_type(model, column, type);
}

/*
 * Add the output columns for one target.  We know the type only of a plain
 * column or a cast.
 */
static void
add_target(const QueryLevel *level, OutputColumns *output,
		   const ResTarget *target)
{
	const ColumnRef *reference =
		IsA(target->val, ColumnRef) ? (ColumnRef *) target->val : NULL;
	ColumnType type = {.typmod = -1};
	Column *source;

	if (reference != NULL && reference_name(reference) == NULL)
	{
		List *columns =
			expand_star(level, reference, &output->table->more_columns);

		foreach_object (Column, column, columns, OBJECT_COLUMN)
			add_output(level->model, output, column->object.name, column->type);
		return;
	}

	if (reference != NULL &&
		(source = resolve_column(level, reference)) != NULL)
		type = source->type;
	else if (IsA(target->val, TypeCast))
		type = type_from_name(level->model,
							  ((TypeCast *) target->val)->typeName, NULL);
	add_output(level->model, output,
			   target->name != NULL ? target->name : FigureColname(target->val),
			   type);
}

/* Give a table or view the columns of the SELECT that makes it. */
void
query_define_columns(Model *model, Table *table, Node *query, const List *names)
{
	SelectStmt *select = castNode(SelectStmt, query);
	QueryLevel whole = level_open(model, NULL, query);
	OutputColumns output = {table, names};
	QueryLevel level;

	while (select->larg != NULL)
		select = select->larg;
	level = level_open(model, &whole, (Node *) select);

	table->more_columns = select->valuesLists != NIL;
	foreach_ptr (ResTarget, target, select->targetList)
		add_target(&level, &output, target);
}
