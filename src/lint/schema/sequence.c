/*
 * sequence.c
 *		Sequences.  One that a column owns uses that column.
 */
#include "postgres.h"

#include "utils/varlena.h"

#include "lint/schema/build.h"
#include "lint/schema/term.h"
#include "lint/source/parse.h"

/* Make the sequence of a serial or identity column, and a serial's default. */
void
sequence_for_column(Model *model, Column *column)
{
	Object *table = column->object.owner;
	const char *name =
		choose_name(model, OBJECT_SEQUENCE, table,
					list_make1(unconstify(char *, column->object.name)), "seq");
	Term *sequence = term_make(TERM_OTHER, NULL, NIL);
	Term *call = term_make(TERM_CALL, "nextval", list_make1(sequence));

	sequence->object = object_make(model, OBJECT_SEQUENCE, table->owner, name);
	object_use(model, sequence->object, &column->object);
	call->volatility = builtin_volatility(list_make1(makeString("nextval")), 1);
	if (!column->identity)
		column_set_default(model, column, call);
}

/* Read a literal as a regclass is read.  NIL if it is not one. */
static List *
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

static Column *
mention_column(Model *model, const List *table_name, const char *name)
{
	Object *table = table_name != NIL && name != NULL
						? mention(model, OBJECT_TABLE, name_of_list(table_name))
						: NULL;

	return table != NULL && kind_is_table(table->kind)
			   ? mention_part(model, OBJECT_COLUMN, table, name)
			   : NULL;
}

/*
 * What the first argument of nextval() or setval() names, or NULL.  That is the
 * column itself for a pg_get_serial_sequence() that the model cannot answer.
 */
Object *
sequence_named_by(Model *model, Node *argument)
{
	FuncCall *call = (FuncCall *) argument;
	List *names = dotted_name(argument);
	Column *column;

	if (names != NIL)
		return mention(model, OBJECT_SEQUENCE, name_of_list(names));
	if (!IsA(call, FuncCall) || list_length(call->args) != 2 ||
		strcmp(strVal(llast(call->funcname)), "pg_get_serial_sequence") != 0)
		return NULL;

	column = mention_column(model, dotted_name(linitial(call->args)),
							constant_text(lsecond(call->args)));
	foreach_object (Object, sequence,
					column != NULL ? column->object.users : NIL,
					OBJECT_SEQUENCE)
		return sequence;
	return (Object *) column;
}

bool
options_restart(const List *options)
{
	return find_option(options, "restart") != NULL;
}

/* OWNED BY NONE is a name of one part. */
static void
set_owning_column(Model *model, Object *sequence, const List *options)
{
	DefElem *option = find_option(options, "owned_by");
	List *names = option != NULL ? castNode(List, option->arg) : NIL;

	if (names == NIL)
		return;
	object_use_nothing(sequence);
	object_use(model, sequence,
			   (Object *) mention_column(
				   model,
				   list_truncate(list_copy(names), list_length(names) - 1),
				   strVal(llast(names))));
}

void
apply_create_sequence(Model *model, CreateSeqStmt *statement)
{
	Object *schema = schema_for(model, name_of_relation(statement->sequence));
	const char *name = statement->sequence->relname;

	if (!creation_skipped(model, find_relation_in(model, schema, name),
						  statement->if_not_exists))
		set_owning_column(model,
						  note_creation(model, OBJECT_SEQUENCE, schema, name,
										statement, statement->if_not_exists),
						  statement->options);
}

void
apply_alter_sequence(Model *model, AlterSeqStmt *statement)
{
	Object *sequence =
		mention(model, OBJECT_SEQUENCE, name_of_relation(statement->sequence));

	if (sequence->kind != OBJECT_SEQUENCE)
		return;
	set_owning_column(model, sequence, statement->options);
	if (options_restart(statement->options))
		note_change(model, CHANGE_RESTART, sequence, statement);
}

void
apply_setval(Model *model, FuncCall *call)
{
	Object *sequence = sequence_named_by(model, linitial(call->args));

	if (sequence != NULL)
		note_change(model, CHANGE_RESTART, sequence, call);
}
