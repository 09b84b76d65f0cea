/*
 * sequence_lookup.c
 *		Finding the sequence that a call of nextval() or setval() names.
 */
#include "postgres.h"

#include "utils/varlena.h"

#include "lint/model/lookup.h"
#include "lint/model/sequence_lookup.h"
#include "lint/model/term.h"

/*
 * Split a literal such as 'app.seq' into names.  NIL if it is no such literal.
 */
List *
dotted_name(Node *argument)
{
	const char *text = constant_text(argument);
	List *names = NIL;
	List *words;
	ListCell *cell;

	if (text == NULL || !SplitIdentifierString(pstrdup(text), '.', &words))
		return NIL;
	foreach (cell, words)
		names = lappend(names, makeString(lfirst(cell)));
	return names;
}

/* Find or assume a column by its table's name.  NULL if that names no table. */
Column *
ensure_column(Model *model, const List *table_name, const char *name)
{
	Object *table =
		table_name != NIL && name != NULL
			? ensure_object(model, OBJECT_TABLE, name_of_list(table_name))
			: NULL;

	return table != NULL && kind_is_table(table->kind)
			   ? ensure_part(model, OBJECT_COLUMN, table, name)
			   : NULL;
}

/*
 * Return the sequence that the first argument of nextval() or setval() names,
 * or NULL.  For a pg_get_serial_sequence() call whose sequence the model lacks,
 * return the column instead.
 */
Object *
sequence_named_by(Model *model, Node *argument)
{
	FuncCall *call = (FuncCall *) argument;
	List *names = dotted_name(argument);
	Column *column;

	if (names != NIL)
		return ensure_object(model, OBJECT_SEQUENCE, name_of_list(names));
	if (!IsA(call, FuncCall) || list_length(call->args) != 2 ||
		strcmp(strVal(llast(call->funcname)), "pg_get_serial_sequence") != 0)
		return NULL;

	column = ensure_column(model, dotted_name(linitial(call->args)),
						   constant_text(lsecond(call->args)));
	foreach_object (Object, sequence,
					column != NULL ? column->object.users : NIL,
					OBJECT_SEQUENCE)
		return sequence;
	return (Object *) column;
}
