/*
 * depend.c
 *		What a stored query uses, and the columns that it gives.
 *
 * For an object from the catalog, pg_depend and pg_attribute say the same.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_target.h"

#include "lint/schema/build.h"
#include "lint/schema/scope.h"
#include "lint/schema/term.h"

typedef struct Walk
{
	Model *model;
	Object *user;
	const Scope *scope;
} Walk;

/* The columns that a star stands for.  Sets *more if the model lacks some. */
static List *
expand_star(const Scope *scope, const ColumnRef *star, bool *more)
{
	const char *qualifier = reference_qualifier(star);
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, scope->sources)
	{
		Source *source = lfirst(cell);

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

static Column *
resolve_column(const Scope *scope, const ColumnRef *reference)
{
	for (; scope != NULL; scope = scope->outer)
	{
		Source *source = scope_resolve(scope, reference);

		if (source != NULL)
			return source->table != NULL
					   ? find_column(scope->model, source->table,
									 reference_name(reference))
					   : NULL;
	}
	return NULL;
}

static void
use_reference(Walk *walk, const ColumnRef *reference)
{
	List *columns;

	if (walk->scope == NULL)
		return;
	columns = reference_name(reference) != NULL
				  ? list_make1(resolve_column(walk->scope, reference))
				  : expand_star(walk->scope, reference, &(bool){false});
	foreach_object (Object, column, columns, OBJECT_COLUMN)
		object_use(walk->model, walk->user, column);
}

static bool
use_names(Node *node, Walk *walk)
{
	if (node == NULL)
		return false;

	if (is_query(node))
	{
		Scope scope = scope_open(walk->model, walk->scope, node);
		ListCell *cell;

		foreach (cell, scope.sources)
			object_use(walk->model, walk->user,
					   (Object *) ((Source *) lfirst(cell))->table);
		return raw_expression_tree_walker(
			node, use_names, (&(Walk){walk->model, walk->user, &scope}));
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

/* "table", if given, is the one that bare names, NEW and OLD refer to. */
void
query_depend(Model *model, Object *user, Node *query, Table *table)
{
	Source aliases[] = {{table != NULL ? table->object.name : "", table},
						{"new", table},
						{"old", table}};
	Scope scope = {
		model, .sources = list_make3(&aliases[0], &aliases[1], &aliases[2])};

	use_names(query, &(Walk){model, user, table != NULL ? &scope : NULL});
}

typedef struct Output
{
	Table *table;
	const List *names; /* Strings that override the query's */
	int count;
} Output;

static void
add_output(Model *model, Output *output, const char *name, ColumnType type)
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

/* Only a column or a cast has a type that we can tell. */
static void
add_target(const Scope *scope, Output *output, const ResTarget *target)
{
	const ColumnRef *reference =
		IsA(target->val, ColumnRef) ? (ColumnRef *) target->val : NULL;
	ColumnType type = {.typmod = -1};
	Column *source;

	if (reference != NULL && reference_name(reference) == NULL)
	{
		List *columns =
			expand_star(scope, reference, &output->table->more_columns);

		foreach_object (Column, column, columns, OBJECT_COLUMN)
			add_output(scope->model, output, column->object.name, column->type);
		return;
	}

	if (reference != NULL &&
		(source = resolve_column(scope, reference)) != NULL)
		type = source->type;
	else if (IsA(target->val, TypeCast))
		type = type_from_name(scope->model,
							  ((TypeCast *) target->val)->typeName, NULL);
	add_output(scope->model, output,
			   target->name != NULL ? target->name : FigureColname(target->val),
			   type);
}

/* Give a table or view the columns of the SELECT that makes it. */
void
query_define_columns(Model *model, Table *table, Node *query, const List *names)
{
	SelectStmt *select = castNode(SelectStmt, query);
	Scope whole = scope_open(model, NULL, query);
	Output output = {table, names};
	Scope scope;
	ListCell *cell;

	while (select->larg != NULL)
		select = select->larg;
	scope = scope_open(model, &whole, (Node *) select);

	table->more_columns = select->valuesLists != NIL;
	foreach (cell, select->targetList)
		add_target(&scope, &output, lfirst(cell));
}
