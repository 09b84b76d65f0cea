/*
 * routine_lookup.c
 *		Finding a function or procedure in the model, and parsing its body.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "lint/model/lookup.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/state.h"
#include "lint/model/type.h"

/* Format type names as "(a, b)", in the model's memory. */
const char *
routine_signature(Model *model, const List *types)
{
	StringInfoData signature;
	const ListCell *cell;

	initStringInfo(&signature);
	appendStringInfoChar(&signature, '(');
	foreach (cell, types)
		appendStringInfo(&signature, "%s%s",
						 foreach_current_index(cell) > 0 ? ", " : "",
						 (const char *) lfirst(cell));
	appendStringInfoChar(&signature, ')');
	return model_string(model, signature.data);
}

/* Write the signature for a List of TypeNames, without their modifiers. */
const char *
signature_of(Model *model, const List *type_names)
{
	List *types = NIL;
	const ListCell *cell;

	foreach (cell, type_names)
	{
		ColumnType type = lfirst(cell) != NULL
							  ? type_from_name(model, lfirst(cell), NULL)
							  : (ColumnType){0};

		type.typmod = -1;
		types = lappend(types, unconstify(char *, type_sql(type)));
	}
	return routine_signature(model, types);
}

/*
 * Pick from a chain of overloads the one with this signature, or one whose
 * signature is unknown.
 */
Routine *
with_signature(Routine *routine, const char *signature)
{
	while (routine != NULL && strcmp(routine->arguments, signature) != 0 &&
		   routine->arguments[0] != '\0')
		routine = routine->overload;
	return routine;
}

/*
 * Find or assume the routine that a DROP or ALTER names.  Returns NULL only if
 * missing_ok and the routine is known not to exist.
 */
Routine *
routine_named(Model *model, const ObjectWithArgs *name, ObjectType kind,
			  bool missing_ok)
{
	QualifiedName qualified = name_of_list(name->objname);
	const char *signature =
		name->args_unspecified ? "" : signature_of(model, name->objargs);
	Routine *first = search_for(model, kind, qualified);
	Routine *routine =
		name->args_unspecified ? first : with_signature(first, signature);

	if (routine != NULL)
		return routine;
	if (missing_ok && (first != NULL || known_absent(model, kind, qualified)))
		return NULL;

	/*
	 * No signature matched.  If the only routine of this name has as many
	 * arguments, take it: one of its types may have been renamed.
	 */
	if (first != NULL && first->overload == NULL &&
		first->max_arguments == list_length(name->objargs))
		return first;

	routine =
		object_assume(model, kind == OBJECT_ROUTINE ? OBJECT_FUNCTION : kind,
					  schema_for(model, qualified), qualified.name);
	routine->arguments = signature;
	if (!name->args_unspecified)
		routine->min_arguments = routine->max_arguments =
			list_length(name->objargs);
	return routine;
}

/*
 * Return the routine that a call names, or NULL.  We do not resolve argument
 * types, so of several overloads we take the most volatile.
 */
Routine *
routine_called(Model *model, const List *name, int narguments)
{
	Routine *worst = NULL;

	for (Routine *routine =
			 search_for(model, OBJECT_FUNCTION, name_of_list(name));
		 routine != NULL; routine = routine->overload)
	{
		if (narguments >= routine->min_arguments &&
			narguments <= routine->max_arguments &&
			(worst == NULL || routine->volatility > worst->volatility))
			worst = routine;
	}
	return worst;
}

/* Return the raw parse trees of a routine's body, parsing it on first use. */
List *
routine_trees(Model *model, Routine *routine)
{
	if (!routine->parsed && routine->language != NULL && routine->body != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(model->context);

		routine->trees = body_trees(routine->language, routine->body);
		routine->parsed = true;
		MemoryContextSwitchTo(caller);
	}
	return routine->trees;
}
