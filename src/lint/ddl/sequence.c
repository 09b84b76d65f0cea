/*
 * sequence.c
 *		Creating and altering sequences.
 *
 * OWNED BY is recorded as a dependency: the sequence uses the column.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "lint/ddl/create.h"
#include "lint/ddl/sequence.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/sequence_lookup.h"
#include "lint/model/step.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/model/volatility.h"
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
	if (column->identity)
		return;
	((Sequence *) sequence->object)->type = column->type.builtin;
	column_set_default(model, column, call);
}

bool
options_restart(const List *options)
{
	return find_option(options, "restart") != NULL;
}

/*
 * Apply an OWNED BY option.  For NONE, which has one part, the column is NULL.
 */
static void
set_owning_column(Model *model, Object *sequence, const List *options)
{
	DefElem *option = find_option(options, "owned_by");
	List *names = option != NULL ? castNode(List, option->arg) : NIL;

	if (names == NIL)
		return;
	object_use_nothing(sequence);
	object_use(model, sequence,
			   (Object *) ensure_column(
				   model,
				   list_truncate(list_copy(names), list_length(names) - 1),
				   strVal(llast(names))));
}

/* Apply the options that the model keeps: AS and OWNED BY. */
static void
set_options(Model *model, Sequence *sequence, const List *options)
{
	DefElem *as = find_option(options, "as");

	if (as != NULL)
		sequence->type =
			type_from_name(model, castNode(TypeName, as->arg), NULL).builtin;
	set_owning_column(model, &sequence->object, options);
}

void
apply_create_sequence(Model *model, CreateSeqStmt *statement)
{
	Object *schema =
		schema_to_create_in(model, name_of_relation(statement->sequence));
	const char *name = statement->sequence->relname;
	Sequence *sequence;

	if (creation_skipped(model, find_relation_in(model, schema, name),
						 statement->if_not_exists))
		return;
	sequence = note_creation(model, OBJECT_SEQUENCE, schema, name, statement,
							 statement->if_not_exists);
	sequence->type = INT8OID;
	set_options(model, sequence, statement->options);
}

void
apply_alter_sequence(Model *model, AlterSeqStmt *statement)
{
	Object *sequence = ensure_object(model, OBJECT_SEQUENCE,
									 name_of_relation(statement->sequence));

	if (sequence->kind != OBJECT_SEQUENCE)
		return;
	set_options(model, (Sequence *) sequence, statement->options);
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
