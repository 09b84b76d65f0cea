/*
 * rename.c
 *		RENAME and SET SCHEMA.
 */
#include "postgres.h"

#include "lint/ddl/column.h"
#include "lint/ddl/drop.h"
#include "lint/ddl/index.h"
#include "lint/ddl/rename.h"
#include "lint/ddl/session.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"

/* Convert a RangeVar to a List of Strings. */
static List *
relation_names(const RangeVar *relation)
{
	List *names = list_make1(makeString(relation->relname));

	return relation->schemaname != NULL
			   ? lcons(makeString(relation->schemaname), names)
			   : names;
}

/* Give an object a new name or schema, and record the Change and the lock. */
static void
note_move(Model *model, Object *object, Object *owner, const char *name,
		  void *node, bool missing_ok)
{
	Change *change = note_change(model, CHANGE_RENAME, object, node);
	Table *table = object_table(object);

	change->old_name = object->name;
	change->old_owner = object->owner;
	note_conflict(model, change, missing_ok);
	if (table != NULL && object->kind != OBJECT_INDEX)
		lock_table(model, table, AccessExclusiveLock);
	object_move(model, object, owner, name);
}

/*
 * List the other objects that a rename also renames: a constraint and its index
 * always share a name, and so do a column and its inherited copies.
 */
static List *
renamed_along(Model *model, Object *object)
{
	switch (object->kind)
	{
		case OBJECT_COLUMN:
			return list_delete_first(column_family(model, (Column *) object));
		case OBJECT_INDEX:
			return list_make1(index_constraint(model, (TableIndex *) object));
		case OBJECT_TABCONSTRAINT:
			return list_make1(((TableConstraint *) object)->index);
		default:
			return NIL;
	}
}

/*
 * Find or assume the object that a RENAME names.  NULL if the statement changes
 * nothing in the model.
 */
static Object *
ensure_renamed(Model *model, const RenameStmt *statement)
{
	ObjectType kind = statement->renameType;
	Object *owner;

	if (kind == OBJECT_SCHEMA)
		return schema_named(model, statement->subname);
	if (statement->subname == NULL)
		return ensure_named(model, kind,
							statement->relation != NULL
								? (Node *) relation_names(statement->relation)
								: statement->object,
							statement->missing_ok);

	if (kind == OBJECT_DOMCONSTRAINT)
		owner = ensure_named(model, OBJECT_DOMAIN, statement->object, false);
	else if (statement->relation == NULL || kind == OBJECT_ATTRIBUTE ||
			 (statement->missing_ok &&
			  known_absent(model, OBJECT_TABLE,
						   name_of_relation(statement->relation))))
		return NULL;
	else
		owner = &ensure_table(model, statement->relation)->object;

	/* If a conditional rename has already been applied, it does nothing. */
	if (model->step->source->conditions != NIL &&
		object_find(model, kind, owner, statement->subname) == NULL &&
		object_find(model, kind, owner, statement->newname) != NULL)
		return NULL;
	return ensure_part(model, kind, owner, statement->subname);
}

void
apply_rename(Model *model, RenameStmt *statement)
{
	Object *object = ensure_renamed(model, statement);
	List *others = object != NULL ? renamed_along(model, object) : NIL;

	if (object == NULL)
		return;
	note_move(model, object, object->owner, statement->newname, statement,
			  statement->missing_ok && statement->subname == NULL);
	foreach_object (Object, other, others, OBJECT_ANY)
		object_move(model, other, other->owner, statement->newname);
}

void
apply_set_schema(Model *model, AlterObjectSchemaStmt *statement)
{
	Node *name = statement->relation != NULL
					 ? (Node *) relation_names(statement->relation)
					 : statement->object;
	Object *object =
		ensure_named(model, statement->objectType, name, statement->missing_ok);
	Object *schema = schema_named(model, statement->newschema);

	if (object == NULL || object->owner == NULL || object->owner == schema ||
		object->kind == OBJECT_INDEX)
		return;
	note_move(model, object, schema, object->name, statement,
			  statement->missing_ok);

	foreach_object (Object, column, object->parts, OBJECT_COLUMN)
	{
		foreach_object (Object, sequence, column->users, OBJECT_SEQUENCE)
			object_move(model, sequence, schema, sequence->name);
	}
}
