/*
 * name_conflicts.c
 *		Which statements fail on a name when their file runs a second time.
 *
 * A CREATE fails if its name is taken, and a DROP if its name is free.  If an
 * earlier statement of the file frees or takes that name, as DROP IF EXISTS
 * does, then every run finds it in the same state.  Otherwise a second run
 * finds the name as the first run left it.  We know that state only when the
 * first run ends or crashes, so the caller keeps a NameConflict and asks
 * conflict_recurs() at each such point.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/model/describe.h"
#include "lint/query/name_conflicts.h"

/*
 * The state of one name.  "touched" means that the file has taken or freed it.
 */
typedef struct NameSlot
{
	bool touched;
	const Object *holder; /* NULL while the name is free */
} NameSlot;

/* How the file came to create an object */
typedef struct Origin
{
	bool remade; /* does every run remove the old one first? */
	bool plain;	 /* does it fail if the object exists? */
} Origin;

typedef struct Application
{
	Names *names;
	Deploy *deploy;
	const Change *change;
	List *conflicts;
} Application;

/* Map kinds whose names collide, such as tables and views, to one kind. */
static ObjectType
name_class(ObjectType kind)
{
	switch (kind)
	{
		case OBJECT_VIEW:
		case OBJECT_MATVIEW:
		case OBJECT_FOREIGN_TABLE:
			return OBJECT_TABLE;
		case OBJECT_PROCEDURE:
		case OBJECT_AGGREGATE:
			return OBJECT_FUNCTION;
		case OBJECT_DOMAIN:
			return OBJECT_TYPE;
		default:
			return kind;
	}
}

/* Find or make the record of what the file has done to one name. */
static NameSlot *
slot_of(Application *application, ObjectType kind, const Object *owner,
		const char *name)
{
	/* An index has no owner here, since DROP INDEX does not name its table. */
	return memo_enter(&application->names->slots, application->deploy->context,
					  kind == OBJECT_INDEX ? NULL : owner,
					  psprintf("%d %s", name_class(kind), name ? name : ""),
					  sizeof(NameSlot));
}

/*
 * Is the Origin of the object or an owner "remade"?  With or_plain, "plain"
 * counts too.
 */
static bool
origin_is(const Names *names, const Object *object, bool or_plain)
{
	for (; object; object = object->owner)
	{
		Origin *origin = memo_find(names->origins, object, "");

		if (origin && (origin->remade || (or_plain && origin->plain)))
			return true;
	}
	return false;
}

/* Does each run recreate the object, or the table that it is a part of? */
static bool
object_is_remade(const Names *names, const Object *object)
{
	return origin_is(names, object, false);
}

/*
 * Is the object certain to hold no data from an earlier run?  That is so if
 * each run recreates it, or if a second run would fail on creating it.
 */
bool
object_starts_empty(const Names *names, const Object *object)
{
	return origin_is(names, object, true);
}

/* Is the current change one on which a second run may fail? */
static bool
is_conflict(const Application *application)
{
	return list_member_ptr(application->deploy->step->conflicts,
						   application->change);
}

/* Say why a second run fails on a change, as a clause for a message. */
static const char *
failure(const Change *change, bool takes)
{
	const char *object = object_describe(change->object);

	switch (change->kind)
	{
		case CHANGE_CREATE:
			return psprintf("%s already exists", object);
		case CHANGE_DROP:
			return psprintf("%s is already gone", object);
		case CHANGE_RENAME:
			return psprintf("%s already has its new name", object);
		case CHANGE_ADD_LABEL:
		case CHANGE_RENAME_LABEL:
			return psprintf("%s already has the label %s", object,
							quote_literal_cstr(change->label));
		default:
			return psprintf("%s is already %s", object,
							takes ? "attached" : "detached");
	}
}

/*
 * Is the object a part of a table that this file created?  Such a part has no
 * NameSlot of its own.
 */
static bool
table_is_new(const Names *names, const Object *object)
{
	const Object *table = (Object *) object_table(object);

	return table != NULL && table != object &&
		   memo_find(names->origins, table, "") != NULL;
}

/*
 * Record that the current change takes or frees a name.  If it is the first to
 * do so and could fail on a second run, add a NameConflict.
 */
static void
touch(Application *application, NameSlot *slot, bool takes)
{
	const Change *change = application->change;
	Arena *arena = &application->deploy->arena;

	if (!slot->touched && is_conflict(application) &&
		(takes || !table_is_new(application->names, change->object)) &&
		!object_is_remade(application->names, change->object))
	{
		NameConflict *conflict = arena_alloc(arena, sizeof(NameConflict));

		*conflict = (NameConflict){
			slot, takes, arena_string(arena, failure(change, takes)), change};
		application->conflicts = lappend(application->conflicts, conflict);
	}
	*slot = (NameSlot){true, takes ? change->object : NULL};
}

/*
 * Will the object be gone by the time a second run creates it?  It will if it
 * is a temporary table, or depends on something that each run drops.
 */
static bool
goes_by_itself(const Names *names, const Object *object)
{
	foreach_object (Object, used, object->uses, OBJECT_ANY)
		if (used->kind != OBJECT_FUNCTION && object_is_remade(names, used))
			return true;
	return object_table(object) == (const Table *) object &&
		   ((const Table *) object)->persistence == RELPERSISTENCE_TEMP;
}

/*
 * Is the object a part that CREATE TABLE makes?  A conflict on the table's own
 * name would come first.  A named index is an exception, since its name may
 * still be taken after the table has been renamed.
 */
static bool
comes_with_table(const Application *application)
{
	const Change *change = application->change;
	const Change *first = linitial(application->deploy->step->changes);

	return first->kind == CHANGE_CREATE && change != first &&
		   first->object == (Object *) object_table(change->object) &&
		   (change->object->kind != OBJECT_INDEX || change->unnamed);
}

static void
set_origin(Application *application, const Object *object, Origin origin)
{
	*(Origin *) memo_enter(&application->names->origins,
						   application->deploy->context, object, "",
						   sizeof(Origin)) = origin;
}

/* Record a new object's Origin, and that its name is now taken. */
static void
apply_create(Application *application, const Object *object)
{
	bool goes = goes_by_itself(application->names, object);
	NameSlot *slot;

	/* Save memory: most objects are such parts, and need no slot. */
	if (!goes && comes_with_table(application))
		return;

	slot = slot_of(application, object->kind, object->owner, object->name);
	set_origin(application, object,
			   (Origin){goes || slot->touched, is_conflict(application)});
	touch(application, slot, true);
}

/* Record the names that a change frees and takes. */
static void
apply_change(Application *application, const Change *change)
{
	const Object *object = change->object;
	ObjectType kind = object->kind;

	if (change->kind == CHANGE_RENAME)
		touch(application,
			  slot_of(application, kind, change->old_owner, change->old_name),
			  false);
	else if (change->kind == CHANGE_RENAME_LABEL)
		touch(application,
			  slot_of(application, OBJECT_ANY, object, change->old_name),
			  false);

	if (change->kind == CHANGE_CREATE)
		apply_create(application, object);
	else if (change->kind == CHANGE_RENAME || change->kind == CHANGE_REPLACE ||
			 change->kind == CHANGE_DROP)
		touch(application,
			  slot_of(application, kind, object->owner, object->name),
			  change->kind != CHANGE_DROP);
	else if (change->kind == CHANGE_ADD_LABEL ||
			 change->kind == CHANGE_RENAME_LABEL)
		touch(application,
			  slot_of(application, OBJECT_ANY, object, change->label), true);
	else if (change->kind == CHANGE_ATTACH || change->kind == CHANGE_DETACH)
		touch(application, slot_of(application, OBJECT_ANY, object, NULL),
			  change->kind == CHANGE_ATTACH);
}

/*
 * Record the names that the current step takes and frees, and return its
 * NameConflicts.
 */
List *
names_apply(Names *names, Deploy *deploy)
{
	Application application = {names, deploy};
	ListCell *cell;

	foreach (cell, deploy->step->changes)
	{
		CHECK_FOR_INTERRUPTS();
		application.change = lfirst(cell);
		apply_change(&application, application.change);
	}
	return application.conflicts;
}

/* Would the conflict's step fail, if the file were started again now? */
bool
conflict_recurs(const NameConflict *conflict)
{
	const Object *holder = conflict->slot->holder;

	return (holder && !holder->dropped) == conflict->needs_free;
}
