/*
 * removed_names.c
 *		The names that a deploy takes away from old code.
 *
 * Old code sees the schema before a deploy and after it.  So we judge a drop or
 * a rename only at the end of the deploy, by what the old name then refers to.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/old_code.h"
#include "lint/query/removed_names.h"

RemovedName *
removed_name_of(const RemovedNames *removed_names, const Object *object)
{
	return memo_find(removed_names->by_object, object, "");
}

/* Return the last object to have lost this name under this owner, or NULL. */
RemovedName *
removed_name_from(const RemovedNames *removed_names, const Object *owner,
				  const char *name)
{
	return memo_find(removed_names->by_place, owner, name);
}

/*
 * Return the objects, other than columns, that lost this name in any schema.
 * They are chained by "homonym".
 */
RemovedName *
removed_names_named(const RemovedNames *removed_names, const char *name)
{
	return memo_find(removed_names->by_name, NULL, name);
}

/*
 * Record that an object has lost its name.  Only the first loss counts, since
 * that is the name which old code knows.
 */
static RemovedName *
note_removal(RemovedNames *removed_names, Deploy *deploy, Object *object,
			 Object *owner, const char *name)
{
	RemovedName *removed = removed_name_of(removed_names, object);

	if (removed != NULL)
		return removed;

	removed = arena_alloc(&deploy->arena, sizeof(RemovedName));
	*removed = (RemovedName){
		.object = object,
		.owner = owner,
		.name = arena_string(&deploy->arena, name),
		.site = current_site(deploy),
	};
	memo_set(&removed_names->by_object, deploy, object, "", removed);
	memo_set(&removed_names->by_place, deploy, owner, name, removed);
	if (object->kind != OBJECT_COLUMN)
	{
		removed->homonym = removed_names_named(removed_names, name);
		memo_set(&removed_names->by_name, deploy, NULL, name, removed);
	}
	removed_names->list = memo_append(deploy, removed_names->list, removed);
	return removed;
}

static bool
says_if_exists(const Node *node)
{
	if (IsA(node, DropStmt))
		return ((const DropStmt *) node)->missing_ok;
	return IsA(node, AlterTableCmd) &&
		   ((const AlterTableCmd *) node)->missing_ok;
}

/* Record a dropped object, if old code may use it. */
static void
note_drop(RemovedNames *removed_names, Deploy *deploy, const Change *change,
		  Object *object)
{
	RemovedName *removed;

	if (!old_code_uses(deploy->model, object))
		return;
	removed = note_removal(removed_names, deploy, object, object->owner,
						   object->name);
	removed->site = current_site(deploy);
	removed->cascaded = object != change->object;
	removed->if_exists = says_if_exists(change->node);
}

/*
 * DROP IF EXISTS of an unknown name, followed by CREATE, is the usual way to
 * make a new object repeatably.  So conclude that the dropped one never
 * existed.
 */
static void
note_creation(RemovedNames *removed_names, Model *model, const Object *object)
{
	RemovedName *removed =
		removed_name_from(removed_names, object->owner, object->name);

	if (removed != NULL && removed->if_exists && removed->object->assumed &&
		find_namesake(model, removed->object, object->owner, object->name) ==
			object)
		removed->imagined = true;

	/* An unqualified drop was looking for a temporary table too. */
	if (object->kind != OBJECT_TABLE ||
		((const Table *) object)->persistence != RELPERSISTENCE_TEMP)
		return;
	removed = removed_names_named(removed_names, object->name);
	if (removed != NULL && removed->if_exists && removed->object->assumed &&
		removed->object->kind == OBJECT_TABLE)
		removed->imagined = true;
}

/* Record the objects that a step creates, renames and drops. */
void
removed_names_note(RemovedNames *removed_names, Deploy *deploy,
				   const Step *step)
{
	foreach_ptr (const Change, change, step->changes)
	{
		if (change->kind == CHANGE_CREATE)
			note_creation(removed_names, deploy->model, change->object);
		else if (change->kind == CHANGE_RENAME &&
				 old_code_uses(deploy->model, change->object))
			note_removal(removed_names, deploy, change->object,
						 change->old_owner, change->old_name);
		else if (change->kind == CHANGE_DROP)
		{
			note_drop(removed_names, deploy, change, change->object);
			foreach_ptr (Object, object, change->cascaded)
				note_drop(removed_names, deploy, change, object);
		}
	}
}

/* Call visit() for each RemovedName, freeing what it allocates after each. */
void
removed_names_visit(const RemovedNames *removed_names, Deploy *deploy,
					RemovedNameVisitor visit)
{
	MemoryContext scratch = AllocSetContextCreate(
		deploy->context, "lint removed name", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, removed_names->list)
	{
		CHECK_FOR_INTERRUPTS();
		visit(deploy, removed_names, lfirst(cell));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Can calls that were written for the routine "old" reach this one?  We accept
 * a routine that this deploy creates if it takes the same numbers of arguments.
 * An overload that existed before was not meant for those calls.
 */
static bool
takes_calls_of(const Model *model, const Routine *routine, const Routine *old)
{
	if (old->object.assumed && object_is_new(model, &routine->object))
		return true;
	if (routine->min_arguments > old->min_arguments ||
		routine->max_arguments < old->max_arguments)
		return false;
	return object_is_new(model, &routine->object) || routine == old;
}

/*
 * Return the object that old code now reaches by a removed name, or NULL.  If a
 * column's table has been replaced, as by a view, we look for the column there.
 */
Object *
removed_name_successor(const RemovedNames *removed_names, Model *model,
					   const RemovedName *removed)
{
	const RemovedName *moved = removed_name_of(removed_names, removed->owner);
	Object *owner = NULL;
	Object *namesake;

	if (moved != NULL)
		owner = removed_name_successor(removed_names, model, moved);
	namesake =
		find_namesake(model, removed->object,
					  owner != NULL ? owner : removed->owner, removed->name);
	if (namesake == NULL || !is_routine(namesake))
		return namesake;

	for (Routine *routine = (Routine *) namesake; routine != NULL;
		 routine = routine->overload)
		if (!routine->object.dropped &&
			takes_calls_of(model, routine, (Routine *) removed->object))
			return &routine->object;
	return NULL;
}

/*
 * Return a copy of the object with its old name and owner, for use in messages.
 */
Object *
removed_name_as_found(const RemovedName *removed)
{
	Size size = is_routine(removed->object) ? sizeof(Routine) : sizeof(Object);
	Object *former = memcpy(palloc(size), removed->object, size);

	former->owner = removed->owner;
	former->name = removed->name;
	return former;
}

/* Such as "column t.a, column t.b and column t.c" */
const char *
removed_names_describe(const List *removed_names)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, removed_names)
	{
		const Object *old = removed_name_as_found(lfirst(cell));

		if (text.len > 0)
			appendStringInfoString(&text,
								   lnext(removed_names, cell) ? ", " : " and ");
		appendStringInfo(&text, "%s %s", object_noun(old), full_sql_name(old));
	}
	return text.data;
}
