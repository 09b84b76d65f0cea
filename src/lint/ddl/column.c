/*
 * column.c
 *		Defining, adding and altering columns.  See also column_type.c.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "parser/parser.h"

#include "lint/ddl/column.h"
#include "lint/ddl/create.h"
#include "lint/ddl/implication.h"
#include "lint/ddl/sequence.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/step.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/model/volatility.h"

/*
 * List a column, and then the same column in each of its table's descendants.
 */
List *
column_family(Model *model, Column *column)
{
	List *tables = table_family(object_table(&column->object), true);
	List *columns = NIL;

	foreach_object (Table, table, tables, OBJECT_ANY)
	{
		Column *member = find_column(model, table, column->object.name);

		if (member != NULL)
			columns = lappend(columns, member);
	}
	return columns;
}

/* Give a table a column like another's, merging with any of the same name. */
Column *
column_copy(Model *model, Table *table, const Column *source, bool with_default)
{
	Column *column = find_column(model, table, source->object.name);

	if (column == NULL)
		column = object_make(model, OBJECT_COLUMN, &table->object,
							 source->object.name);
	column->object.assumed = source->object.assumed;
	column->not_null |= source->not_null;
	column_set_type(model, column, source->type);
	if (with_default)
	{
		column_set_default(model, column, source->default_value);
		column->generated = source->generated;
		column->is_virtual = source->is_virtual;
		column->identity = source->identity;
	}
	return column;
}

/* Return a column definition's first constraint of this type, or NULL. */
static Constraint *
find_clause(const ColumnDef *definition, ConstrType type)
{
	foreach_ptr (Constraint, constraint, definition->constraints)
		if (constraint->contype == type)
			return constraint;
	return NULL;
}

/* The integer type that a serial type stands for, or NULL */
static TypeName *
serial_base(const TypeName *type)
{
	static const char *const serials[][3] = {{"smallserial", "serial2", "int2"},
											 {"serial", "serial4", "int4"},
											 {"bigserial", "serial8", "int8"}};
	const char *name = type != NULL && list_length(type->names) == 1
						   ? strVal(linitial(type->names))
						   : "";

	for (size_t i = 0; i < lengthof(serials); i++)
	{
		if (strcmp(name, serials[i][0]) == 0 ||
			strcmp(name, serials[i][1]) == 0)
			return SystemTypeName(pstrdup(serials[i][2]));
	}
	return NULL;
}

/*
 * Create a column from its definition, and set its type.  In a child table the
 * column may already exist by inheritance.
 */
Column *
column_define(Model *model, Table *table, ColumnDef *definition, bool if_clause)
{
	Column *column = find_column(model, table, definition->colname);
	TypeName *serial = serial_base(definition->typeName);
	Constraint *generated = find_clause(definition, CONSTR_GENERATED);

	if (column == NULL || table->parent == NULL)
		column = note_creation(model, OBJECT_COLUMN, &table->object,
							   definition->colname, definition, if_clause);
	if (definition->typeName != NULL)
		column_set_type(
			model, column,
			type_from_name(model,
						   serial != NULL ? serial : definition->typeName,
						   definition->collClause));

	column->identity |= find_clause(definition, CONSTR_IDENTITY) != NULL;
	column->generated |= generated != NULL;
	column->is_virtual |= generated != NULL && is_virtual_column(generated);
	column->not_null |= serial != NULL || column->identity ||
						find_clause(definition, CONSTR_NOTNULL) != NULL ||
						find_clause(definition, CONSTR_PRIMARY) != NULL;
	if (serial != NULL || column->identity)
		sequence_for_column(model, column);
	return column;
}

/*
 * Apply a definition's default and constraints.  This is separate from
 * column_define() because they can name columns that are defined later.
 */
void
column_constrain(Model *model, Column *column, ColumnDef *definition, Rows rows)
{
	Table *table = object_table(&column->object);

	foreach_ptr (Constraint, clause, definition->constraints)
	{
		if (clause->contype == CONSTR_DEFAULT ||
			clause->contype == CONSTR_GENERATED)
			column_set_default(model, column,
							   term_from_raw(model, table, clause->raw_expr));
		else if (clause->contype != CONSTR_NOTNULL ||
				 (NOT_NULL_HAS_NAME && clause->conname != NULL))
			constraint_add(model, table, clause, definition, rows);
	}
}

/*
 * Record that a virtual column gets new values.  They are not stored, so the
 * rows are read only to see that NOT NULL holds.
 */
static void
note_virtual_values(Model *model, Column *column, Node *node)
{
	if (column->not_null)
		note_work(model,
				  (Work){WORK_VALIDATION, CAUSE_NOT_NULL,
						 object_table(&column->object), &column->object, node});
}

/*
 * Record whether ADD COLUMN rewrites the table.  ATExecAddColumn() normally
 * stores one value in the catalog for all existing rows.  It rewrites if each
 * row needs its own value, or if the type is a domain with constraints.
 */
static void
note_new_values(Model *model, Column *column, ColumnDef *definition,
				const Term *value)
{
	Work work = {WORK_REWRITE, .table = object_table(&column->object),
				 .subject = &column->object, .node = (Node *) definition};
	const char *unknown = NULL;

	if (column->is_virtual)
	{
		note_virtual_values(model, column, (Node *) definition);
		return;
	}
	if (column->generated)
		work.cause = CAUSE_GENERATED_COLUMN;
	else if (column->identity ||
			 (value != NULL &&
			  term_volatility(model, value, &unknown) == PROVOLATILE_VOLATILE))
		work.cause = CAUSE_VOLATILE_DEFAULT;
	else if (type_is_constrained(column->type))
		work.cause = CAUSE_DOMAIN_COLUMN;
	else
		return;

	if (unknown != NULL)
		work.assumption = psprintf(
			"function %s() is not known, and is taken to be volatile", unknown);
	note_work(model, work);
}

/* Copy a column's default to the same column in partitions and children. */
static void
pass_default_down(Model *model, Column *column)
{
	List *below = list_delete_first(column_family(model, column));

	foreach_object (Column, member, below, OBJECT_COLUMN)
		column_set_default(model, member, column->default_value);
}

void
apply_add_column(Model *model, Table *table, AlterTableCmd *command)
{
	ColumnDef *definition = castNode(ColumnDef, command->def);
	bool has_default = find_clause(definition, CONSTR_DEFAULT) != NULL;
	List *descendants = list_delete_first(table_family(table, true));
	const Term *value;
	Column *column;

	if (creation_skipped(
			model, (Object *) find_column(model, table, definition->colname),
			command->missing_ok))
		return;

	column = column_define(model, table, definition, command->missing_ok);
	foreach_object (Table, child, descendants, OBJECT_ANY)
		column_copy(model, child, column, true);
	column_constrain(model, column, definition,
					 has_default || column->generated ||
							 column->default_value != NULL
						 ? ROWS_FILLED
						 : ROWS_NULL);
	pass_default_down(model, column);

	value = has_default || column->default_value != NULL
				? column->default_value
				: type_default(column->type);
	column->unfilled = value == NULL && !column->identity &&
					   !object_is_new(model, &table->object);
	note_new_values(model, column, definition, value);
}

/*
 * Make a column NOT NULL, for SET NOT NULL or a primary key.  That scans the
 * table, unless valid constraints already prove that it has no nulls.
 */
void
column_require(Model *model, Column *column, void *node)
{
	List *family = column_family(model, column);
	Work work = {WORK_VALIDATION, CAUSE_NOT_NULL, object_table(&column->object),
				 &column->object, node};
	bool proven = true;

	if (column->not_null)
		return;

	foreach_object (Column, member, family, OBJECT_COLUMN)
	{
		Table *table = object_table(&member->object);

		if (!table->partitioned || table->children == NIL)
			proven &= table_proves(model, table, term_not_null(member));
	}
	foreach_object (Column, member, family, OBJECT_COLUMN)
		member->not_null = true;

	note_change(model, CHANGE_SET_NOT_NULL, column, node);
	if (column->object.assumed)
		work.assumption =
			"the column is not known, and is taken to be nullable with no check that proves otherwise";
	if (!proven)
		note_work(model, work);
}

/* Drop NOT NULL from a column, and from the same column in descendants. */
void
column_release(Model *model, Column *column, void *node)
{
	List *family = column_family(model, column);

	if (column->not_null || column->object.assumed)
		note_change(model, CHANGE_DROP_NOT_NULL, column, node);
	foreach_object (Column, member, family, OBJECT_COLUMN)
		member->not_null = false;
}

/* Apply SET DEFAULT or DROP DEFAULT. */
void
apply_default(Model *model, Column *column, AlterTableCmd *command, bool only)
{
	bool had_one = column->default_value != NULL || column->object.assumed;
	Term *value =
		command->def != NULL ? term_from_raw(model, NULL, command->def) : NULL;

	column_set_default(model, column, value);
	if (!only)
		pass_default_down(model, column);
	if (column->default_value != NULL)
		note_change(model, CHANGE_SET_DEFAULT, column, command);
	else if (had_one)
		note_change(model, CHANGE_DROP_DEFAULT, column, command);
}

/*
 * Apply a subcommand that changes a column's NOT NULL, identity or generation.
 */
void
apply_alter_column(Model *model, Column *column, AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_SetNotNull:
			column_require(model, column, command);
			break;
		case AT_DropNotNull:
			column_release(model, column, command);
			break;
		case AT_AddIdentity:
			column->identity = true;
			sequence_for_column(model, column);
			note_conflict(
				model, note_change(model, CHANGE_SET_DEFAULT, column, command),
				false);
			break;
		case AT_SetIdentity:
			if (options_restart(castNode(List, command->def)))
				note_change(model, CHANGE_RESTART, column, command);
			break;
		case AT_DropIdentity:
		case AT_DropExpression:
			if (column->identity || column->generated || column->object.assumed)
			{
				note_conflict(
					model,
					note_change(model, CHANGE_DROP_DEFAULT, column, command),
					command->missing_ok);
				column->identity = column->generated = false;
				column_set_default(model, column, NULL);
			}
			break;
		default:
			elog(ERROR, "unexpected ALTER COLUMN subcommand %d",
				 (int) command->subtype);
	}
}

void
apply_set_expression(Model *model, Column *column, AlterTableCmd *command)
{
	Table *table = object_table(&column->object);

	column_set_default(model, column,
					   term_from_raw(model, table, command->def));
	if (column->is_virtual)
		note_virtual_values(model, column, (Node *) command);
	else
		note_work(model, (Work){WORK_REWRITE, CAUSE_GENERATED_COLUMN, table,
								&column->object, (Node *) command});
}
