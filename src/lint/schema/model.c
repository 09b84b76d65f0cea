/*
 * model.c
 *		The graph of objects, and the one hash table that finds them by name.
 *
 * A name's entry outlives its object, and then says that the name is known to
 * be free.  Without an entry nothing is known, which is not the same.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"

#include "lint/schema/build.h"

typedef struct NameKey
{
	const Object *container;
	ObjectType space;
	char name[NAMEDATALEN];
} NameKey;

typedef struct NameEntry
{
	NameKey key;
	Object *object;
} NameEntry;

Model *
model_create(void)
{
	Model *model = palloc0(sizeof(Model));
	HASHCTL control = {.keysize = sizeof(NameKey),
					   .entrysize = sizeof(NameEntry),
					   .hcxt = CurrentMemoryContext};

	model->context = CurrentMemoryContext;
	model->names = hash_create("idemkey schema names", 1024, &control,
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	model->deploy = DEPLOY_PAST;
	catalog_read(model);
	return model;
}

int
model_begin_deploy(Model *model)
{
	return ++model->deploy;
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

List *
model_append(Model *model, List *list, void *item)
{
	MemoryContext caller = MemoryContextSwitchTo(model->context);

	list = lappend(list, item);
	MemoryContextSwitchTo(caller);
	return list;
}

const char *
model_string(Model *model, const char *string)
{
	return string != NULL ? MemoryContextStrdup(model->context, string) : NULL;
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

static NameEntry *
name_entry(Model *model, ObjectType kind, const Object *container,
		   const char *name, HASHACTION action)
{
	NameKey key;
	NameEntry *entry;
	bool found;

	memset(&key, 0, sizeof(key));
	key.container = container;
	key.space = name_space(kind);
	strlcpy(key.name, name, sizeof(key.name));
	entry = hash_search(model->names, &key, action, &found);
	if (entry != NULL && !found)
		entry->object = NULL;
	return entry;
}

/* An index is a part of its table, but its name is in the table's schema. */
const Object *
name_container(ObjectType kind, const Object *owner)
{
	return kind == OBJECT_INDEX && owner != NULL ? owner->owner : owner;
}

static NameEntry *
entry_of(Model *model, const Object *object)
{
	return name_entry(model, object->kind,
					  name_container(object->kind, object->owner), object->name,
					  HASH_ENTER);
}

static void
enter_name(Model *model, Object *object)
{
	NameEntry *entry = entry_of(model, object);

	if (name_space(object->kind) == OBJECT_FUNCTION)
		((Routine *) object)->overload = (Routine *) entry->object;
	entry->object = object;
}

static void
free_name(Model *model, Object *object)
{
	NameEntry *entry = entry_of(model, object);
	Routine *first = (Routine *) entry->object;

	if (name_space(object->kind) != OBJECT_FUNCTION)
	{
		if (entry->object == object)
			entry->object = NULL;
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
	entry->object = (Object *) first;
}

/* Any kind that shares the name space may be found.  For routines, the first.
 */
void *
object_find(Model *model, ObjectType kind, const Object *container,
			const char *name)
{
	NameEntry *entry = name_entry(model, kind, container, name, HASH_FIND);

	return entry != NULL ? entry->object : NULL;
}

/* Did a statement drop or rename what had this name? */
bool
name_is_gone(Model *model, ObjectType kind, const Object *container,
			 const char *name)
{
	NameEntry *entry = name_entry(model, kind, container, name, HASH_FIND);

	return entry != NULL && entry->object == NULL;
}

void *
object_make(Model *model, ObjectType kind, Object *owner, const char *name)
{
	Object *object = MemoryContextAllocZero(model->context, object_size(kind));

	*object = (Object){.kind = kind,
					   .name = MemoryContextStrdup(model->context, name),
					   .owner = owner,
					   .deploy = model->deploy};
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
		object->owner->parts = list_delete_ptr(object->owner->parts, object);
		owner->parts = model_append(model, owner->parts, object);
		object->owner = owner;
	}
	object->name = MemoryContextStrdup(model->context, name);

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

/* Forget what an object uses, because it is being redefined. */
void
object_use_nothing(Object *user)
{
	foreach_object (Object, used, user->uses, OBJECT_ANY)
		used->users = list_delete_ptr(used->users, user);
	list_free(user->uses);
	user->uses = NIL;
}
