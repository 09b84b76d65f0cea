/*
 * model.c
 *		The graph of objects, and the map that finds them by name.
 *
 * When an object is dropped or renamed, its map entry stays with a NULL value,
 * which means that the name is known to be free.  If a name has no entry, we do
 * not know whether the real database has such an object.
 *
 * To save memory, the first MAX_UNMAPPED_PARTS parts of a table get no entry,
 * and are found by a linear search.  Such a part gets an entry only when its
 * name is freed.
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

/* Start the next deploy.  The objects made so far are no longer new. */
void
model_begin_deploy(Model *model)
{
	model->deploy++;
	model->script = NULL;
}

/* Was the object created in this deploy, so that old code cannot know of it? */
bool
object_is_new(const Model *model, const Object *object)
{
	return object->deploy == model->deploy;
}

/* List every trigger that was ever made, including dropped ones. */
List *
model_triggers(const Model *model)
{
	return model->triggers;
}

/* lappend() for the model's own lists, which are in its arena */
List *
model_append(Model *model, List *list, void *item)
{
	return arena_append(&model->arena, list, item);
}

/* Copy a string, which may be NULL, into the model's memory. */
const char *
model_string(Model *model, const char *string)
{
	return string != NULL ? arena_string(&model->arena, string) : NULL;
}

/* Return the next live object of a kind, or NULL.  See foreach_object(). */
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

/* Return the table that an object is, or is a part of.  NULL if none. */
Table *
object_table(const Object *object)
{
	while (object != NULL && !kind_is_table(object->kind))
		object = object->owner;
	return (Table *) object;
}

/* Map kinds whose names collide, such as tables and indexes, to one kind. */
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
	if (kind == OBJECT_SEQUENCE)
		return sizeof(Sequence);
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

/* A key of the name map: one character for the name space, then the name */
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

/* Return a name's entry in the name map, or NULL. */
static void **
find_entry(Model *model, ObjectType kind, const Object *container,
		   const char *name)
{
	NameKey key = name_key(kind, name);

	return map_find(model->names, container, key.text);
}

/*
 * Return the object within which a name must be unique.  That is the owner,
 * except that an index is owned by its table and named in the table's schema.
 */
const Object *
name_container(ObjectType kind, const Object *owner)
{
	return kind == OBJECT_INDEX && owner != NULL ? owner->owner : owner;
}

/* Find or make the entry for an object's name in the name map. */
static void **
entry_of(Model *model, const Object *object)
{
	NameKey key = name_key(object->kind, object->name);

	return map_enter(&model->names, model->context,
					 name_container(object->kind, object->owner), key.text);
}

/* Search the first few parts of a container, which have no map entries. */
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

/*
 * Make an object findable by its name, and copy the name into the model's
 * memory.
 */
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

/* Record that an object no longer has its name.  Overloads keep theirs. */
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

/*
 * Find an object of "kind", or of any kind that shares its name space.  For a
 * routine, this returns the first of the overloads.
 */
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

/*
 * Make a new object as a part of "owner", and enter its name.  No Change is
 * recorded.
 */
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

/*
 * Create an object that a statement shows must already exist.  It is taken to
 * be as old as its owner, and what we cannot know of it is set to the worst
 * case.
 */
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

/*
 * Rename an object, or give it another owner.  When a table moves to another
 * schema, the names of its indexes move too.
 */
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

/*
 * Mark one object as dropped.  The caller must deal with its parts and users.
 */
void
object_remove(Model *model, Object *object)
{
	free_name(model, object);
	object->dropped = true;
}

/* Record that "user" depends on "used", which may be NULL. */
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

/* Take a table's size from pg_class, where negative rows mean "not counted". */
void
table_set_size(Table *table, double rows, BlockNumber pages)
{
	if (rows < 0 || table->object.kind == OBJECT_VIEW)
		return;
	table->rows = rows;
	table->bytes = (int64) pages * BLCKSZ;
}
