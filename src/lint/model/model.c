/*
 * model.c
 *		The graph of objects, and the one map that finds them by name.
 *
 * A name's entry outlives its object, and then says that the name is known to
 * be free.  Without an entry nothing is known, which is not the same.
 *
 * Most objects are among the first few parts of a table.  Those are found by
 * looking through the parts, and get an entry only when their name is freed.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"

#include "lint/model/model.h"
#include "lint/model/state.h"

#define MAX_UNMAPPED_PARTS 32

Model *
model_create(void)
{
	Model *model = palloc0(sizeof(Model));

	model->context = CurrentMemoryContext;
	model->arena.context = CurrentMemoryContext;
	model->deploy = DEPLOY_PAST;
	return model;
}

void
model_begin_deploy(Model *model)
{
	model->deploy++;
}

/* Was it made in this deploy, so that no running code knows of it? */
bool
object_is_new(const Model *model, const Object *object)
{
	return object->deploy == model->deploy;
}

List *
model_triggers(const Model *model)
{
	return model->triggers;
}

/* The model's lists are in its arena: see arena_append(). */
List *
model_append(Model *model, List *list, void *item)
{
	return arena_append(&model->arena, list, item);
}

const char *
model_string(Model *model, const char *string)
{
	return string != NULL ? arena_string(&model->arena, string) : NULL;
}

void *
next_object(const List *objects, ObjectType kind, int *position)
{
	while (*position < list_length(objects))
	{
		Object *object = list_nth(objects, (*position)++);

		if (object != NULL && !object->dropped &&
			(kind == OBJECT_ANY || object->kind == kind))
			return object;
	}
	return NULL;
}

/* The table that an object is or is a part of, or NULL. */
Table *
object_table(const Object *object)
{
	while (object != NULL && !kind_is_table(object->kind))
		object = object->owner;
	return (Table *) object;
}

/* Kinds whose names collide are filed under one of them. */
static ObjectType
name_space(ObjectType kind)
{
	if (kind_is_table(kind) || kind == OBJECT_INDEX || kind == OBJECT_SEQUENCE)
		return OBJECT_TABLE;
	if (kind == OBJECT_PROCEDURE || kind == OBJECT_AGGREGATE ||
		kind == OBJECT_ROUTINE)
		return OBJECT_FUNCTION;
	if (kind == OBJECT_DOMAIN)
		return OBJECT_TYPE;
	return kind == OBJECT_DOMCONSTRAINT ? OBJECT_TABCONSTRAINT : kind;
}

static Size
object_size(ObjectType kind)
{
	if (kind == OBJECT_INDEX)
		return sizeof(TableIndex);
	if (kind_is_table(kind))
		return sizeof(Table);

	switch (name_space(kind))
	{
		case OBJECT_COLUMN:
			return sizeof(Column);
		case OBJECT_TABCONSTRAINT:
			return sizeof(TableConstraint);
		case OBJECT_TRIGGER:
			return sizeof(TableTrigger);
		case OBJECT_FUNCTION:
			return sizeof(Routine);
		case OBJECT_TYPE:
			return sizeof(UserType);
		default:
			return sizeof(Object);
	}
}

/* A name, after one character for its name space */
typedef struct NameKey
{
	char text[1 + NAMEDATALEN];
} NameKey;

static NameKey
name_key(ObjectType kind, const char *name)
{
	NameKey key = {{(char) ('0' + name_space(kind))}};

	strlcpy(key.text + 1, name, NAMEDATALEN);
	return key;
}

static void **
find_entry(Model *model, ObjectType kind, const Object *container,
		   const char *name)
{
	NameKey key = name_key(kind, name);

	return map_find(model->names, container, key.text);
}

/* An index is a part of its table, but its name is in the table's schema. */
const Object *
name_container(ObjectType kind, const Object *owner)
{
	return kind == OBJECT_INDEX && owner != NULL ? owner->owner : owner;
}

static void **
entry_of(Model *model, const Object *object)
{
	NameKey key = name_key(object->kind, object->name);

	return map_enter(&model->names, model->context,
					 name_container(object->kind, object->owner), key.text);
}

/* The first part that has this name, if it is early enough to need no entry */
static Object *
find_unmapped(ObjectType kind, const Object *container, const char *name)
{
	if (container == NULL || container->kind == OBJECT_SCHEMA)
		return NULL;

	for (int i = 0; i < Min(list_length(container->parts), MAX_UNMAPPED_PARTS);
		 i++)
	{
		Object *part = list_nth(container->parts, i);

		if (name_space(part->kind) == name_space(kind) &&
			strncmp(part->name, name, NAMEDATALEN - 1) == 0)
			return part;
	}
	return NULL;
}

/* Gives the object a lasting copy of its name, too. */
static void
enter_name(Model *model, Object *object)
{
	const Object *container = name_container(object->kind, object->owner);
	void **entry;

	if (find_unmapped(object->kind, container, object->name) == object &&
		find_entry(model, object->kind, container, object->name) == NULL)
	{
		object->name =
			model_string(model, name_key(object->kind, object->name).text + 1);
		return;
	}

	entry = entry_of(model, object);
	if (name_space(object->kind) == OBJECT_FUNCTION)
		((Routine *) object)->overload = *entry;
	*entry = object;
	object->name = map_name(entry) + 1;
}

static void
free_name(Model *model, Object *object)
{
	void **entry = entry_of(model, object);
	Routine *first = *entry;

	if (name_space(object->kind) != OBJECT_FUNCTION)
	{
		if (*entry == object)
			*entry = NULL;
		return;
	}

	for (Routine **link = &first; *link != NULL; link = &(*link)->overload)
	{
		if (&(*link)->object == object)
		{
			*link = (*link)->overload;
			break;
		}
	}
	*entry = first;
}

/* Finds any kind that shares the name space.  For routines, the first. */
void *
object_find(Model *model, ObjectType kind, const Object *container,
			const char *name)
{
	void **entry = find_entry(model, kind, container, name);

	return entry != NULL ? *entry : find_unmapped(kind, container, name);
}

/* Did a statement drop or rename what had this name? */
bool
name_is_gone(Model *model, ObjectType kind, const Object *container,
			 const char *name)
{
	void **entry = find_entry(model, kind, container, name);

	return entry != NULL && *entry == NULL;
}

void *
object_make(Model *model, ObjectType kind, Object *owner, const char *name)
{
	Object *object = arena_alloc(&model->arena, object_size(kind));

	CHECK_FOR_INTERRUPTS();
	*object = (Object){
		.kind = kind, .name = name, .owner = owner, .deploy = model->deploy};
	if (kind_is_table(kind))
	{
		Table *table = (Table *) object;

		table->persistence = RELPERSISTENCE_PERMANENT;
		table->rows = -1;
		table->bytes = -1;
	}
	else if (kind == OBJECT_TRIGGER)
		model->triggers = model_append(model, model->triggers, object);

	if (owner != NULL)
		owner->parts = model_append(model, owner->parts, object);
	enter_name(model, object);
	return object;
}

/* Make an object that must have been there: it is as old as it can be. */
void *
object_assume(Model *model, ObjectType kind, Object *owner, const char *name)
{
	Object *object = object_make(model, kind, owner, name);

	object->assumed = true;
	object->deploy = owner != NULL ? owner->deploy : DEPLOY_PAST;
	if (kind_is_table(kind))
	{
		((Table *) object)->more_columns = true;
		((Table *) object)->persistence = '\0';
	}
	else if (name_space(kind) == OBJECT_FUNCTION)
	{
		((Routine *) object)->volatility = PROVOLATILE_VOLATILE;
		((Routine *) object)->max_arguments = FUNC_MAX_ARGS;
		((Routine *) object)->arguments = "";
	}
	return object;
}

/* Rename an object, or give it another owner.  A table takes its indexes. */
void
object_move(Model *model, Object *object, Object *owner, const char *name)
{
	List *indexes = object->owner != owner ? object->parts : NIL;

	foreach_object (Object, index, indexes, OBJECT_INDEX)
		free_name(model, index);
	free_name(model, object);

	if (object->owner != owner)
	{
		object->owner->parts = arena_remove(object->owner->parts, object);
		owner->parts = model_append(model, owner->parts, object);
		object->owner = owner;
	}
	object->name = name;

	enter_name(model, object);
	foreach_object (Object, index, indexes, OBJECT_INDEX)
		enter_name(model, index);
}

/* Mark one object as dropped.  Its parts and users are the caller's concern. */
void
object_remove(Model *model, Object *object)
{
	free_name(model, object);
	object->dropped = true;
}

void
object_use(Model *model, Object *user, Object *used)
{
	if (used == NULL || used == user || list_member_ptr(user->uses, used))
		return;
	user->uses = model_append(model, user->uses, used);
	used->users = model_append(model, used->users, user);
}

void
object_unuse(Object *user, Object *used)
{
	user->uses = arena_remove(user->uses, used);
	used->users = arena_remove(used->users, user);
}

/* Forget what an object uses, because it is being redefined. */
void
object_use_nothing(Object *user)
{
	foreach_object (Object, used, user->uses, OBJECT_ANY)
		used->users = arena_remove(used->users, user);
	user->uses = NIL;
}
