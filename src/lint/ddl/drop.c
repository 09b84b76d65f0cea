/*
 * drop.c
 *		Dropping objects, and the objects that depend on them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"

#include "lint/ddl/column.h"
#include "lint/ddl/drop.h"
#include "lint/ddl/index.h"
#include "lint/ddl/session.h"
#include "lint/model/lookup.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/state.h"

typedef struct Drop
{
	Model *model;
	bool cascade;
	bool locking; /* record the locks that dropping takes? */
	List *cascaded;
} Drop;

/*
 * Is "user" dropped with "used" even without CASCADE, as an index is with its
 * column?  These are pg_depend's automatic dependencies.
 */
static bool
goes_along(const Object *user, const Object *used)
{
	if (user->kind == OBJECT_SEQUENCE)
		return used->kind == OBJECT_COLUMN;
	if (user->kind == OBJECT_INDEX && used->kind == OBJECT_INDEX)
		return true;
	if (user->kind == OBJECT_INDEX || user->kind == OBJECT_TABCONSTRAINT)
		return used->kind == OBJECT_COLUMN && used->owner == user->owner;
	return kind_is_table(user->kind) && kind_is_table(used->kind) &&
		   ((const Table *) used)->partitioned &&
		   (const Object *) ((const Table *) user)->parent == used;
}

/* Lock the tables that the server locks when it drops this object. */
static void
lock_for_removal(Model *model, const Object *object)
{
	Table *table = object_table(object);

	if (table != NULL && (&table->object == object || !table->object.dropped))
		lock_table(model, table, AccessExclusiveLock);
	if (table != NULL && &table->object == object && table->parent != NULL &&
		table->parent->partitioned)
		lock_table(model, table->parent, AccessExclusiveLock);
	if (object->kind == OBJECT_TABCONSTRAINT &&
		((const TableConstraint *) object)->referenced != NULL)
		lock_table(model, ((const TableConstraint *) object)->referenced,
				   AccessExclusiveLock);
}

/*
 * Remove an object and its parts from the model, with the dependents that go
 * too.
 */
static void
remove_with_dependents(Drop *drop, Object *object)
{
	check_stack_depth();
	if (object == NULL || object->dropped)
		return;
	object_remove(drop->model, object);
	if (drop->locking)
		lock_for_removal(drop->model, object);

	if (object->kind == OBJECT_DEFAULT)
		((Column *) object->owner)->default_value = NULL;
	else if (object->kind == OBJECT_TABCONSTRAINT)
		remove_with_dependents(drop,
							   (Object *) ((TableConstraint *) object)->index);
	else if (object->kind == OBJECT_INDEX &&
			 ((TableIndex *) object)->parent != NULL)
		remove_with_dependents(drop, (Object *) index_constraint(
										 drop->model, (TableIndex *) object));

	foreach_object (Object, part, object->parts, OBJECT_ANY)
	{
		if (object->kind == OBJECT_SCHEMA)
			drop->cascaded = lappend(drop->cascaded, part);
		remove_with_dependents(drop, part);
	}

	/*
	 * Other dependents go only with CASCADE.  Without it the statement would
	 * fail, so our dependency must be out of date, and we keep the dependent.
	 */
	foreach_object (Object, user, object->users, OBJECT_ANY)
	{
		bool along = goes_along(user, object);

		if (!along && drop->cascade)
			drop->cascaded = lappend(drop->cascaded, user);
		if (along || drop->cascade)
			remove_with_dependents(drop, user);
	}
}

/*
 * Drop an object without recording a Change or a lock, as when it is being
 * replaced or is a temporary object whose session has ended.
 */
void
drop_quietly(Model *model, Object *object)
{
	remove_with_dependents(&(Drop){model}, object);
}

static bool
owner_is_dropped(const Object *object)
{
	return object->owner != NULL && object->owner->kind != OBJECT_SCHEMA &&
		   object->owner->dropped;
}

/*
 * Note that a statement names an object with IF EXISTS.  In the first file of a
 * history, one that the model lacks is only a leftover of an earlier try.  We
 * call it new, since no old code can be using it.
 */
void
doubt_existence(Model *model, Object *object)
{
	if (model->starts_empty && object->assumed && object->kind != OBJECT_COLUMN)
		object->deploy = model->deploy;
}

/* Drop an object that the statement names, and record the Change. */
static Change *
note_drop(Drop *drop, Object *object, void *node, bool missing_ok)
{
	Change *change = note_change(drop->model, CHANGE_DROP, object, node);

	note_conflict(drop->model, change, missing_ok);
	if (missing_ok)
		doubt_existence(drop->model, object);
	if (object->kind == OBJECT_COLUMN)
		foreach_object (Object, user, object->users, OBJECT_ANY)
			if (goes_along(user, object))
				change->along = lappend(change->along, user);
	drop->cascaded = NIL;
	remove_with_dependents(drop, object);
	change->cascade = drop->cascade;
	change->cascaded = drop->cascaded;
	return change;
}

/*
 * Remove from change->cascaded the parts of tables that are themselves dropped,
 * and the objects that the statement names.
 */
static void
prune_cascaded(Change *change, const List *named)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, change->cascaded)
	{
		if (!owner_is_dropped(lfirst(cell)) &&
			!list_member_ptr(named, lfirst(cell)))
			kept = lappend(kept, lfirst(cell));
	}
	change->cascaded = kept;
}

/* Drop one object, for a subcommand such as DROP COLUMN or DROP CONSTRAINT. */
void
drop_object(Model *model, Object *object, void *node, DropBehavior behavior,
			bool missing_ok)
{
	TableConstraint *constraint = (TableConstraint *) object;

	prune_cascaded(note_drop(&(Drop){model, behavior == DROP_CASCADE, true},
							 object, node, missing_ok),
				   NIL);
	if (object->kind == OBJECT_TABCONSTRAINT &&
		constraint->type == CONSTR_NOTNULL)
		column_release(model, linitial(constraint->columns), node);
}

/*
 * Find or assume an object to drop.  NULL if IF EXISTS names one that is known
 * to be absent.
 */
static Object *
ensure_in_schema(Model *model, ObjectType kind, const List *names,
				 bool missing_ok)
{
	QualifiedName name = name_of_list(names);
	Object *object;

	if (missing_ok && known_absent(model, kind, name))
		return NULL;

	/* An object assumed from a query was taken for a table.  Correct that. */
	object = ensure_object(model, kind, name);
	if (object->assumed && kind_is_table(kind) && kind_is_table(object->kind))
		object->kind = kind;
	return object;
}

/* Like ensure_in_schema(), for a part of a table. */
static Object *
ensure_in_owner(Model *model, ObjectType kind, Object *owner, const char *name,
				bool missing_ok)
{
	return missing_ok && name_is_gone(model, kind, owner, name)
			   ? NULL
			   : ensure_part(model, kind, owner, name);
}

/*
 * Find or assume the object that a DROP or ALTER names.  The form of "name"
 * depends on the kind.  Returns NULL if the model does not track that kind, or
 * if missing_ok and the object is known to be gone.
 */
Object *
ensure_named(Model *model, ObjectType kind, Node *name, bool missing_ok)
{
	List *names = (List *) name;
	Object *table;

	switch (kind)
	{
		case OBJECT_TABLE:
		case OBJECT_VIEW:
		case OBJECT_MATVIEW:
		case OBJECT_FOREIGN_TABLE:
		case OBJECT_INDEX:
		case OBJECT_SEQUENCE:
			return ensure_in_schema(model, kind, names, missing_ok);
		case OBJECT_TYPE:
		case OBJECT_DOMAIN:
			return ensure_in_schema(
				model, kind,
				IsA(name, TypeName) ? ((TypeName *) name)->names : names,
				missing_ok);
		case OBJECT_FUNCTION:
		case OBJECT_PROCEDURE:
		case OBJECT_ROUTINE:
		case OBJECT_AGGREGATE:
			return (Object *) routine_named(
				model, castNode(ObjectWithArgs, name), kind, missing_ok);
		case OBJECT_TRIGGER:
		case OBJECT_POLICY:
		case OBJECT_RULE:
			table = ensure_in_schema(
				model, OBJECT_TABLE,
				list_truncate(list_copy(names), list_length(names) - 1),
				missing_ok);
			return table != NULL
					   ? ensure_in_owner(model, kind, table,
										 strVal(llast(names)), missing_ok)
					   : NULL;
		case OBJECT_SCHEMA:
		case OBJECT_EXTENSION:
			return ensure_in_owner(model, kind, NULL, strVal(name), missing_ok);
		default:
			model->step->unknown = CreateCommandName(model->step->source->tree);
			return NULL;
	}
}

void
apply_drop(Model *model, DropStmt *statement)
{
	Drop drop = {model, statement->behavior == DROP_CASCADE,
				 !statement->concurrent};
	List *named = NIL;

	if (statement->concurrent)
		model->step->outside_block = "DROP INDEX CONCURRENTLY";

	/* Look up every name first, since dropping one object can drop the next. */
	foreach_ptr (Node, name, statement->objects)
	{
		Object *object = ensure_named(model, statement->removeType, name,
									  statement->missing_ok);

		if (object != NULL)
			named = lappend(named, object);
	}
	foreach_ptr (Object, each, named)
		note_drop(&drop, each, statement, statement->missing_ok);
	foreach_ptr (Change, change, model->step->changes)
		prune_cascaded(change, named);
}
