/*
 * routine.c
 *		Functions, procedures and aggregates.
 *
 * We never infer the types of a call's arguments, so a call is matched to a
 * routine by its name and number of arguments alone.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "commands/defrem.h"

#include "lint/ddl/create.h"
#include "lint/ddl/routine.h"
#include "lint/ddl/stored_query.h"
#include "lint/model/lookup.h"
#include "lint/model/resolver.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/step.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/model/volatility.h"

static void
apply_options(Model *model, Routine *routine, const List *options)
{
	foreach_ptr (DefElem, option, options)
	{
		if (strcmp(option->defname, "volatility") == 0)
			routine->volatility = defGetString(option)[0];
		else if (strcmp(option->defname, "language") == 0)
			routine->language = model_string(model, defGetString(option));
		else if (strcmp(option->defname, "as") == 0)
			routine->body = model_string(
				model, strVal(linitial(castNode(List, option->arg))));
		else if (strcmp(option->defname, "security") == 0)
			routine->security_definer = defGetBoolean(option);
		else if (strcmp(option->defname, "set") == 0)
			routine->can_inline = false;
	}
}

/*
 * Make a routine, or reset the one with this signature.  Returns NULL if
 * creation_skipped().
 */
static Routine *
create_or_replace(Model *model, ObjectType kind, const List *names,
				  const char *signature, void *node, bool replace)
{
	QualifiedName name = name_of_list(names);
	Object *schema = schema_to_create_in(model, name);
	Routine *routine =
		with_signature(object_find(model, kind, schema, name.name), signature);
	bool existed = routine != NULL;

	if (!replace && creation_skipped(model, (Object *) routine, false))
		return NULL;
	if (existed)
		object_use_nothing(&routine->object);
	else
		routine = object_make(model, kind, schema, name.name);

	note_conflict(
		model,
		note_change(model, existed && replace ? CHANGE_REPLACE : CHANGE_CREATE,
					routine, node),
		replace);
	*routine = (Routine){.object = routine->object,
						 .overload = routine->overload,
						 .arguments = signature,
						 .volatility = PROVOLATILE_VOLATILE};
	routine->object.kind = kind;
	routine->object.assumed = false;
	return routine;
}

static bool
is_input(const FunctionParameter *parameter)
{
	return parameter->mode != FUNC_PARAM_OUT &&
		   parameter->mode != FUNC_PARAM_TABLE;
}

/*
 * Make a routine depend on a type in its signature.  For a table's row type it
 * depends on the table.
 */
static void
use_type(Model *model, Routine *routine, const TypeName *name)
{
	Object *table = search_for(model, OBJECT_TABLE, name_of_list(name->names));
	UserType *type = type_from_name(model, name, NULL).user;

	object_use(model, &routine->object,
			   type != NULL && type->object.assumed && table != NULL
				   ? table
				   : (Object *) type);
}

/*
 * Record the types that a routine's parameters use, and how many arguments it
 * takes.
 */
static void
define_parameters(Model *model, Routine *routine, const List *parameters)
{
	foreach_ptr (FunctionParameter, parameter, parameters)
	{
		use_type(model, routine, parameter->argType);
		if (!is_input(parameter))
			continue;
		routine->min_arguments += parameter->defexpr == NULL;
		routine->max_arguments = parameter->mode == FUNC_PARAM_VARIADIC
									 ? FUNC_MAX_ARGS
									 : routine->max_arguments + 1;
	}
}

/*
 * Record what a SQL-standard body uses, and keep its value if it is one
 * expression.
 */
static void
keep_atomic_body(Model *model, Routine *routine, const List *statements)
{
	Node *value =
		list_length(statements) == 1 && IsA(linitial(statements), ReturnStmt)
			? linitial_node(ReturnStmt, statements)->returnval
			: inlined_body(statements);

	foreach_ptr (Node, statement, statements)
	{
		if (IsA(statement, ReturnStmt))
			query_depend(model, &routine->object,
						 ((ReturnStmt *) statement)->returnval, NULL);
		else if (is_query(statement))
			query_depend(model, &routine->object, statement, NULL);
	}
	if (value != NULL)
		routine->returned = term_keep(model, term_from_raw(model, NULL, value));
}

void
apply_create_routine(Model *model, CreateFunctionStmt *statement)
{
	List *inputs = NIL;
	Routine *routine;

	foreach_ptr (FunctionParameter, function_parameter, statement->parameters)
		if (is_input(function_parameter))
			inputs = lappend(inputs, function_parameter->argType);
	routine = create_or_replace(
		model, statement->is_procedure ? OBJECT_PROCEDURE : OBJECT_FUNCTION,
		statement->funcname, signature_of(model, inputs), statement,
		statement->replace);
	if (routine == NULL)
		return;

	define_parameters(model, routine, statement->parameters);
	if (statement->returnType != NULL)
		use_type(model, routine, statement->returnType);
	routine->returns_trigger =
		statement->returnType != NULL &&
		strcmp(strVal(llast(statement->returnType->names)), "trigger") == 0;
	routine->language = "sql";
	routine->can_inline =
		statement->returnType != NULL && !statement->returnType->setof;
	apply_options(model, routine, statement->options);
	routine->can_inline &= pg_strcasecmp(routine->language, "sql") == 0;

	if (statement->sql_body != NULL && IsA(statement->sql_body, ReturnStmt))
		keep_atomic_body(model, routine, list_make1(statement->sql_body));
	else if (statement->sql_body != NULL)
		keep_atomic_body(model, routine,
						 linitial(castNode(List, statement->sql_body)));
}

void
apply_create_aggregate(Model *model, DefineStmt *statement)
{
	List *parameters = statement->oldstyle ? NIL : linitial(statement->args);
	List *inputs = NIL;
	Routine *routine;

	foreach_ptr (FunctionParameter, function_parameter, parameters)
		inputs = lappend(inputs, function_parameter->argType);
	routine = create_or_replace(model, OBJECT_AGGREGATE, statement->defnames,
								signature_of(model, inputs), statement,
								statement->replace);
	if (routine != NULL)
	{
		routine->volatility = PROVOLATILE_IMMUTABLE;
		define_parameters(model, routine, parameters);
	}
}

void
apply_alter_routine(Model *model, AlterFunctionStmt *statement)
{
	apply_options(
		model, routine_named(model, statement->func, statement->objtype, false),
		statement->actions);
}
