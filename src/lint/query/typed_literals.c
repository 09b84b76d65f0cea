/*
 * typed_literals.c
 *		Finding a statement's string constants, and the type of each.
 *
 * The server's parse analysis would take locks and call input functions.  We
 * infer a constant's type only where it is cast, assigned to a column, or
 * compared with one.  All of a statement's tables, including those of its
 * subqueries, are treated as one query level.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "lint/model/lookup.h"
#include "lint/model/resolver.h"
#include "lint/model/type.h"
#include "lint/query/clause.h"
#include "lint/query/typed_literals.h"
#include "lint/source/script.h"

typedef struct LiteralSearch
{
	Model *model;
	LiteralVisitor visit;
	void *arg;
	QueryLevel level; /* the tables that columns may belong to */
	RangeVar *target; /* the table that assignments go to */
} LiteralSearch;

static const LiteralType untyped = {NULL, NULL};

static void search_statement(LiteralSearch *search, Node *node);

static LiteralType
named_type(const TypeName *name)
{
	return (LiteralType){.name = strVal(llast(name->names))};
}

static LiteralType
column_type(const Column *column)
{
	ColumnType type = type_base(column->type);

	if (type.name == NULL)
		return (LiteralType){.unknown_column = column->object.name};
	return (LiteralType){.name =
							 type.user ? type.user->object.name : type.name};
}

/*
 * Is it a system catalog?  Migrations often look a new label up in pg_enum,
 * where it is compared as text.
 */
static bool
is_catalog(const RangeVar *name)
{
	return strncmp(name->relname, "pg_", 3) == 0 ||
		   (name->schemaname &&
			strcmp(name->schemaname, "information_schema") == 0);
}

/* Return the type of a column, given the names of the table and the column. */
static LiteralType
type_in_table(LiteralSearch *search, const RangeVar *name,
			  const char *column_name)
{
	const Table *table;
	const Column *column;

	if (is_catalog(name))
		return untyped;
	table = find_table(search->model, name);
	column = table ? find_column(search->model, table, column_name) : NULL;
	if (column != NULL)
		return column_type(column);
	if (table == NULL || table->more_columns)
		return (LiteralType){.unknown_column = column_name};
	return untyped;
}

/* Return a column's type from the first visible table that has the column. */
static LiteralType
reference_type(LiteralSearch *search, const ColumnRef *reference)
{
	const char *qualifier = reference_qualifier(reference);
	const char *name = reference_name(reference);
	List *tables = visible_tables(
		&search->level,
		word_among(qualifier, "new old excluded") ? NULL : qualifier);
	LiteralType best = untyped;

	foreach_ptr (RangeVar, each, name != NULL ? tables : NIL)
	{
		LiteralType type = type_in_table(search, each, name);

		if (type.name != NULL)
			return type;
		if (type.unknown_column != NULL)
			best = type;
	}
	return best;
}

/* Return the type of a cast or a column.  Any other expression is untyped. */
static LiteralType
expression_type(LiteralSearch *search, Node *node)
{
	if (node != NULL && IsA(node, TypeCast))
		return named_type(((TypeCast *) node)->typeName);
	if (node != NULL && IsA(node, ColumnRef))
		return reference_type(search, (ColumnRef *) node);
	return untyped;
}

/*
 * Visit the constants that could be the value of an expression, or of a List of
 * them, as having this type.
 */
static void
coerce(LiteralSearch *search, void *node, LiteralType type)
{
	ListCell *cell;

	check_stack_depth();
	if (node == NULL || (type.name == NULL && type.unknown_column == NULL))
		return;

	switch (nodeTag(node))
	{
		case T_A_Const:
			if (IsA(&((A_Const *) node)->val, String))
				search->visit(strVal(&((A_Const *) node)->val), type,
							  search->arg);
			break;
		case T_List:
			foreach (cell, (List *) node)
				coerce(search, lfirst(cell), type);
			break;
		case T_A_ArrayExpr:
			coerce(search, ((A_ArrayExpr *) node)->elements, type);
			break;
		case T_CoalesceExpr:
			coerce(search, ((CoalesceExpr *) node)->args, type);
			break;
		case T_CaseExpr:
			coerce(search, ((CaseExpr *) node)->args, type);
			coerce(search, ((CaseExpr *) node)->defresult, type);
			break;
		case T_CaseWhen:
			coerce(search, ((CaseWhen *) node)->result, type);
			break;
		case T_ResTarget:
			coerce(search, ((ResTarget *) node)->val, type);
			break;
		default:
			break;
	}
}

/* Give each value of a SET list the type of its column. */
static void
search_assignments(LiteralSearch *search, const List *targets)
{
	foreach_ptr (const ResTarget, target, targets)
	{
		Node *value = target->val;
		const MultiAssignRef *several = (MultiAssignRef *) value;

		if (IsA(value, MultiAssignRef) && IsA(several->source, RowExpr) &&
			list_length(((RowExpr *) several->source)->args) ==
				several->ncolumns)
			value = list_nth(((RowExpr *) several->source)->args,
							 several->colno - 1);
		coerce(search, value,
			   type_in_table(search, search->target, target->name));
	}
}

/* Coerce one column of several rows, each of which is a List of expressions. */
static void
coerce_column(LiteralSearch *search, const List *rows, int position,
			  LiteralType type)
{
	ListCell *cell;

	foreach (cell, rows)
	{
		CHECK_FOR_INTERRUPTS();
		if (position < list_length(lfirst(cell)))
			coerce(search, list_nth(lfirst(cell), position), type);
	}
}

/* Give the values of inserted rows the types of their columns. */
static void
search_rows(LiteralSearch *search, const List *columns, const List *rows)
{
	const Table *table = find_table(search->model, search->target);
	int position = 0;

	foreach_ptr (ResTarget, target, columns)
		coerce_column(search, rows, position++,
					  type_in_table(search, search->target, target->name));
	if (columns != NIL || table == NULL || table->more_columns)
		return;

	foreach_object (Column, column, table->object.parts, OBJECT_COLUMN)
		coerce_column(search, rows, position++, column_type(column));
}

static void
search_insert(LiteralSearch *search, const InsertStmt *insert)
{
	const SelectStmt *rows = (SelectStmt *) insert->selectStmt;

	search->target = insert->relation;
	if (rows != NULL)
		search_rows(search, insert->cols,
					rows->valuesLists ? rows->valuesLists
									  : list_make1(rows->targetList));
	if (insert->onConflictClause != NULL)
		search_assignments(search, insert->onConflictClause->targetList);
}

static void
search_merge(LiteralSearch *search, const MergeStmt *merge)
{
	search->target = merge->relation;
	foreach_ptr (const MergeWhenClause, action, merge->mergeWhenClauses)
	{
		if (action->commandType == CMD_UPDATE)
			search_assignments(search, action->targetList);
		else if (action->commandType == CMD_INSERT)
			search_rows(search, action->targetList, list_make1(action->values));
	}
}

/*
 * Give each side of a comparison the other's type.  Other operators, such as
 * LIKE and concatenation, read their constants as text.
 */
static void
search_comparison(LiteralSearch *search, const A_Expr *expression)
{
	const char *name = strVal(llast(expression->name));

	if (name[strspn(name, "=<>@&")] != '\0' && !strstr(name, "BETWEEN"))
		return;
	coerce(search, expression->rexpr,
		   expression_type(search, expression->lexpr));
	coerce(search, expression->lexpr,
		   expression_type(search, expression->rexpr));
}

/* Type the WHEN values by the CASE's operand, and the results by its ELSE. */
static void
search_case(LiteralSearch *search, const CaseExpr *choice)
{
	LiteralType type = expression_type(search, (Node *) choice->arg);

	foreach_ptr (CaseWhen, when, choice->args)
	{
		coerce(search, when->expr, type);
		coerce(search, when->result,
			   expression_type(search, (Node *) choice->defresult));
	}
}

/* In array_append() and similar functions, elements have the array's type. */
static void
search_call(LiteralSearch *search, const FuncCall *call)
{
	static const char *const names[] = {"array_append", "array_position",
										"array_remove", "array_replace"};

	for (int i = 0; i < lengthof(names) && call->args != NIL; i++)
	{
		if (strcmp(strVal(llast(call->funcname)), names[i]) == 0)
			coerce(search, call->args,
				   expression_type(search, linitial(call->args)));
	}
}

/*
 * Walk an expression or a query, and visit each constant that its context gives
 * a type.
 */
static bool
search_node(Node *node, LiteralSearch *search)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (node == NULL)
		return false;

	if (IsA(node, TypeCast))
		coerce(search, ((TypeCast *) node)->arg, expression_type(search, node));
	else if (IsA(node, A_Expr))
		search_comparison(search, (A_Expr *) node);
	else if (IsA(node, CaseExpr))
		search_case(search, (CaseExpr *) node);
	else if (IsA(node, CoalesceExpr))
		coerce(
			search, node,
			expression_type(search, linitial(((CoalesceExpr *) node)->args)));
	else if (IsA(node, FuncCall))
		search_call(search, (FuncCall *) node);
	else if (IsA(node, InsertStmt))
		search_insert(search, (InsertStmt *) node);
	else if (IsA(node, MergeStmt))
		search_merge(search, (MergeStmt *) node);
	else if (IsA(node, UpdateStmt))
	{
		search->target = ((UpdateStmt *) node)->relation;
		search_assignments(search, ((UpdateStmt *) node)->targetList);
	}
	return raw_expression_tree_walker(node, search_node, search);
}

/*
 * Search a query, or an expression of the given type whose columns belong to
 * "table", which may be NULL.
 */
static void
search_expression(const LiteralSearch *outer, RangeVar *table, void *node,
				  LiteralType type)
{
	LiteralSearch search = *outer;

	search.level = level_flattened(table, node);
	coerce(&search, node, type);
	search_node(node, &search);
}

/*
 * Search a ColumnDef, a Constraint or a List of them.  "type" is that of any
 * default.
 */
static void
search_definition(LiteralSearch *search, RangeVar *table, void *node,
				  LiteralType type)
{
	const ColumnDef *column = node;
	const Constraint *constraint = node;
	ListCell *cell;

	if (node == NULL)
		return;
	if (IsA(node, List))
	{
		foreach (cell, (List *) node)
			search_definition(search, table, lfirst(cell), type);
	}
	else if (IsA(node, ColumnDef) && column->typeName != NULL)
	{
		type = named_type(column->typeName);
		search_expression(search, table, column->raw_default, type);
		search_definition(search, table, column->constraints, type);
	}
	else if (IsA(node, Constraint))
	{
		search_expression(search, table, constraint->raw_expr, type);
		search_expression(search, table, constraint->where_clause, untyped);
	}
}

static void
search_create_table(LiteralSearch *search, const CreateStmt *create)
{
	const Table *parent;

	search_definition(search, create->relation, create->tableElts, untyped);
	if (create->partbound == NULL)
		return;

	parent = find_table(search->model, linitial(create->inhRelations));
	if (parent && parent->partition_key && linitial(parent->partition_key))
		search_expression(search, NULL, create->partbound->listdatums,
						  column_type(linitial(parent->partition_key)));
}

static void
search_alter_table(LiteralSearch *search, const AlterTableStmt *alter)
{
	foreach_ptr (const AlterTableCmd, command, alter->cmds)
	{
		if (command->subtype == AT_ColumnDefault)
			search_expression(
				search, alter->relation, command->def,
				type_in_table(search, alter->relation, command->name));
		else
			search_definition(search, alter->relation, command->def, untyped);
	}
}

/*
 * Search CREATE FUNCTION.  The server analyses a SQL body at once, but any
 * other body only when it is called.
 */
static void
search_function(LiteralSearch *search, const CreateFunctionStmt *create)
{
	const char *language = "";
	const char *body = NULL;

	foreach_ptr (DefElem, option, create->options)
	{
		if (strcmp(option->defname, "language") == 0)
			language = defGetString(option);
		else if (strcmp(option->defname, "as") == 0)
			body = strVal(linitial((List *) option->arg));
	}
	foreach_ptr (const FunctionParameter, parameter, create->parameters)
		search_expression(search, NULL, parameter->defexpr,
						  named_type(parameter->argType));

	search_statement(search, create->sql_body);
	if (body != NULL && strcmp(language, "sql") == 0)
		search_statement(search, (Node *) body_trees(language, body));
}

/* Search a statement of any kind, or a List of statements. */
static void
search_statement(LiteralSearch *search, Node *node)
{
	check_stack_depth();
	if (node == NULL)
		return;

	if (IsA(node, List))
	{
		foreach_ptr (Node, child, (List *) node)
			search_statement(search, child);
	}
	else if (is_query(node))
		search_expression(search, NULL, node, untyped);
	else if (IsA(node, ReturnStmt))
		search_expression(search, NULL, ((ReturnStmt *) node)->returnval,
						  untyped);
	else if (IsA(node, CallStmt))
		search_expression(search, NULL, ((CallStmt *) node)->funccall, untyped);
	else if (IsA(node, ViewStmt))
		search_statement(search, ((ViewStmt *) node)->query);
	else if (IsA(node, CreateTableAsStmt))
		search_statement(search, ((CreateTableAsStmt *) node)->query);
	else if (IsA(node, CreateStmt))
		search_create_table(search, (CreateStmt *) node);
	else if (IsA(node, AlterTableStmt))
		search_alter_table(search, (AlterTableStmt *) node);
	else if (IsA(node, CreateFunctionStmt))
		search_function(search, (CreateFunctionStmt *) node);
	else if (IsA(node, CreateDomainStmt))
		search_definition(search, NULL,
						  ((CreateDomainStmt *) node)->constraints,
						  named_type(((CreateDomainStmt *) node)->typeName));
	else if (IsA(node, IndexStmt))
		search_expression(search, ((IndexStmt *) node)->relation,
						  ((IndexStmt *) node)->whereClause, untyped);
	else if (IsA(node, CreateTrigStmt))
		search_expression(search, ((CreateTrigStmt *) node)->relation,
						  ((CreateTrigStmt *) node)->whenClause, untyped);
	else if (IsA(node, CreatePolicyStmt))
		search_expression(search, ((CreatePolicyStmt *) node)->table,
						  list_make2(((CreatePolicyStmt *) node)->qual,
									 ((CreatePolicyStmt *) node)->with_check),
						  untyped);
}

/* Call visit() for each string constant, perhaps more than once. */
void
visit_typed_literals(Model *model, Node *statement, LiteralVisitor visit,
					 void *arg)
{
	LiteralSearch search = {model, visit, arg};

	search_statement(&search, statement);
}
