/*
 * alter_table.c
 *		ALTER TABLE: its lock, and its subcommands in the server's order.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "commands/tablecmds.h"

#include "lint/ddl/alter_table.h"
#include "lint/ddl/column.h"
#include "lint/ddl/column_extras.h"
#include "lint/ddl/column_type.h"
#include "lint/ddl/drop.h"
#include "lint/ddl/partition.h"
#include "lint/ddl/session.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"

/* The server runs subcommands not in the order written, but in these passes. */
typedef enum Pass
{
	PASS_DROP,
	PASS_RETYPE,
	PASS_ADD_COLUMN,
	PASS_NOT_NULL,
	PASS_ADD_CONSTRAINT,
	PASS_OTHER,
	PASS_COUNT
} Pass;

/* Return the pass in which the server runs a subcommand. */
static Pass
pass_of(const AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_DropColumn:
		case AT_DropConstraint:
		case AT_DropNotNull:
		case AT_DropIdentity:
		case AT_DropExpression:
			return PASS_DROP;
		case AT_ColumnDefault:
			return command->def == NULL ? PASS_DROP : PASS_ADD_CONSTRAINT;
		case AT_AlterColumnType:
			return PASS_RETYPE;
		case AT_AddColumn:
			return PASS_ADD_COLUMN;
		case AT_SetNotNull:
			return PASS_NOT_NULL;
		case AT_AddConstraint:
			return PASS_ADD_CONSTRAINT;
		default:
			return PASS_OTHER;
	}
}

static bool
has_named_not_null(const Column *column)
{
	foreach_object (TableConstraint, constraint, column->object.users,
					OBJECT_TABCONSTRAINT)
		if (constraint->type == CONSTR_NOTNULL)
			return true;
	return false;
}

/*
 * Find the column whose NOT NULL has this name.  PostgreSQL 18 makes each one a
 * constraint, but the model has those only if a statement named them.
 */
static Column *
column_required_by(const Table *table, const char *name)
{
	foreach_object (Column, column, table->object.parts, OBJECT_COLUMN)
		if (column->not_null && !has_named_not_null(column) &&
			strcmp(name, makeObjectName(table->object.name, column->object.name,
										"not_null")) == 0)
			return column;
	return NULL;
}

/* Apply DROP COLUMN or DROP CONSTRAINT to a table and its descendants. */
static void
drop_part(Model *model, Table *table, ObjectType kind, AlterTableCmd *command)
{
	List *family = table_family(table, true);
	Column *required;

	if (NOT_NULL_HAS_NAME && kind == OBJECT_TABCONSTRAINT &&
		object_find(model, kind, &table->object, command->name) == NULL &&
		(required = column_required_by(table, command->name)) != NULL)
	{
		column_release(model, required, command);
		return;
	}
	if (command->missing_ok &&
		name_is_gone(model, kind, &table->object, command->name))
		return;
	drop_object(model, ensure_part(model, kind, &table->object, command->name),
				command, command->behavior, command->missing_ok);

	foreach_object (Table, child, family, OBJECT_ANY)
	{
		Object *inherited =
			object_find(model, kind, &child->object, command->name);

		if (inherited != NULL)
			drop_quietly(model, inherited);
	}
}

/*
 * Record a change of storage as a rewrite, unless the table is known to have
 * that storage already.
 */
static void
move_rows(Model *model, Table *table, AlterTableCmd *command,
		  bool there_already)
{
	if (!there_already && !table->partitioned)
		note_work(model, (Work){WORK_REWRITE, CAUSE_STORAGE, table,
								.node = (Node *) command});
}

static void
set_persistence(Model *model, Table *table, AlterTableCmd *command,
				char persistence)
{
	move_rows(model, table, command, table->persistence == persistence);
	table->persistence = persistence;
}

/* SET TABLESPACE or SET ACCESS METHOD.  "place" is the Table's field for it. */
static void
set_place(Model *model, Table *table, AlterTableCmd *command,
		  const char **place, const char *wanted)
{
	move_rows(model, table, command,
			  *place != NULL && strcmp(*place, wanted) == 0);
	*place = model_string(model, wanted);
}

/* Apply one subcommand of ALTER TABLE.  "only" is set by ALTER TABLE ONLY. */
static void
apply_command(Model *model, Table *table, AlterTableCmd *command, bool only)
{
	switch (command->subtype)
	{
		case AT_AddColumn:
			apply_add_column(model, table, command);
			break;
		case AT_DropColumn:
			drop_part(model, table, OBJECT_COLUMN, command);
			break;
		case AT_AlterColumnType:
			apply_retype(model,
						 ensure_part(model, OBJECT_COLUMN, &table->object,
									 command->name),
						 command);
			break;
		case AT_ColumnDefault:
			apply_default(model,
						  ensure_part(model, OBJECT_COLUMN, &table->object,
									  command->name),
						  command, only);
			break;
		case AT_SetNotNull:
		case AT_DropNotNull:
		case AT_AddIdentity:
		case AT_SetIdentity:
		case AT_DropIdentity:
		case AT_DropExpression:
			apply_alter_column(model,
							   ensure_part(model, OBJECT_COLUMN, &table->object,
										   command->name),
							   command);
			break;
		case AT_AddConstraint:
			constraint_add(
				model, table, castNode(Constraint, command->def), NULL,
				only && table->partitioned ? ROWS_ELSEWHERE : ROWS_ANY);
			break;
		case AT_ValidateConstraint:
			apply_validate(model, table, command);
			break;
		case AT_AlterConstraint:
			apply_alter_constraint(model, table, command);
			break;
		case AT_DropConstraint:
			drop_part(model, table, OBJECT_TABCONSTRAINT, command);
			break;
		case AT_SetLogged:
			set_persistence(model, table, command, RELPERSISTENCE_PERMANENT);
			break;
		case AT_SetUnLogged:
			set_persistence(model, table, command, RELPERSISTENCE_UNLOGGED);
			break;
		case AT_SetTableSpace:
			set_place(model, table, command, &table->tablespace, command->name);
			break;
		case AT_AttachPartition:
			apply_attach(model, table, command);
			break;
		case AT_DetachPartition:
			apply_detach(model, table, command);
			break;
		case AT_AddInherit:
			table_inherit(
				model, table,
				ensure_table(model, castNode(RangeVar, command->def)));
			break;
		case AT_DropInherit:
			table_disinherit(
				table, ensure_table(model, castNode(RangeVar, command->def)));
			break;
		case AT_ForceRowSecurity:
		case AT_NoForceRowSecurity:
			table->forces_policies = command->subtype == AT_ForceRowSecurity;
			break;
		case AT_SetStatistics:
		case AT_SetOptions:
		case AT_SetStorage:
		case AT_SetCompression:
			column_note_extra(model, table, command->name);
			break;
		case AT_DisableTrig:
		case AT_DisableTrigAll:
		case AT_DisableTrigUser:
			note_change(model, CHANGE_DISABLE_TRIGGERS, table, command);
			break;
		case AT_EnableTrig:
		case AT_EnableAlwaysTrig:
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
			note_change(model, CHANGE_ENABLE_TRIGGERS, table, command);
			break;
		default:
			if (sets_access_method(command))
				set_place(model, table, command, &table->access_method,
						  command->name != NULL ? command->name : "heap");
			else if (sets_expression(command))
				apply_set_expression(model,
									 ensure_part(model, OBJECT_COLUMN,
												 &table->object, command->name),
									 command);
	}
}

/* Apply ALTER INDEX ... ATTACH PARTITION. */
static void
attach_index(Model *model, TableIndex *index, const PartitionCmd *attach)
{
	Object *part =
		ensure_object(model, OBJECT_INDEX, name_of_relation(attach->name));

	index->valid = true;
	if (part->kind == OBJECT_INDEX)
		index_attach(model, (TableIndex *) part, index);
}

/*
 * ALTER INDEX.  SET TABLESPACE copies the index under a lock that blocks the
 * table's users, so we record the lock on the table.
 */
static void
alter_index(Model *model, TableIndex *index, const List *commands)
{
	Table *table = object_table(&index->object);

	foreach_ptr (AlterTableCmd, command, commands)
	{
		if (command->subtype == AT_AttachPartition)
			attach_index(model, index, castNode(PartitionCmd, command->def));
		else if (command->subtype == AT_SetTableSpace && !table->partitioned)
		{
			lock_table(model, table, AccessExclusiveLock);
			note_work(model, (Work){WORK_INDEX, CAUSE_STORAGE, table,
									&index->object, (Node *) command});
		}
	}
}

/*
 * Take the statement's lock, and apply its subcommands in the server's order.
 */
static void
alter_table(Model *model, Table *table, const AlterTableStmt *statement)
{
	AlterTableType first =
		linitial_node(AlterTableCmd, statement->cmds)->subtype;
	LOCKMODE mode = AlterTableGetLockLevel(statement->cmds);
	bool only = !statement->relation->inh;

	if (only || first == AT_AttachPartition || first == AT_DetachPartition)
		lock_table(model, table, mode);
	else
		lock_family(model, table, mode);

	for (Pass pass = 0; pass < PASS_COUNT; pass++)
	{
		foreach_ptr (AlterTableCmd, command, statement->cmds)
			if (pass_of(command) == pass)
				apply_command(model, table, command, only);
	}
}

/*
 * AlterTableStmt is also used for views, indexes, sequences and composite
 * types.
 */
void
apply_alter_table(Model *model, AlterTableStmt *statement)
{
	QualifiedName name = name_of_relation(statement->relation);
	Object *object;

	if (statement->objtype == OBJECT_TYPE)
	{
		model->step->unknown = "ALTER TYPE of a composite type";
		return;
	}
	if (statement->missing_ok && known_absent(model, statement->objtype, name))
		return;

	object = ensure_object(model, statement->objtype, name);
	if (statement->missing_ok)
		doubt_existence(model, object);
	model->step->may_be_absent = statement->missing_ok && object->assumed;
	if (object->kind == OBJECT_INDEX)
		alter_index(model, (TableIndex *) object, statement->cmds);
	else if (kind_is_table(object->kind))
		alter_table(model, (Table *) object, statement);
}
