/*
 * departure.c
 *		The names that a deploy takes away from running code.
 *
 * Running code sees the schema before a deploy and after it.  So a drop or a
 * rename is judged only at the end, by what its old name has come to mean.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "lint/rules/clients.h"
#include "lint/rules/departure.h"

Departure *
departure_of(const Departures *departures, const Object *object)
{
	return memo_find(departures->by_object, object, "");
}

/* The latest to have left this name in a schema or a table, or NULL */
Departure *
departure_from(const Departures *departures, const Object *owner,
			   const char *name)
{
	return memo_find(departures->by_place, owner, name);
}

/* The chain of those, other than columns, that had a name in any schema */
Departure *
departures_named(const Departures *departures, const char *name)
{
	return memo_find(departures->by_name, NULL, name);
}

/* Record that an object is leaving a name, unless it has left one before. */
static Departure *
depart(Departures *departures, Review *review, Object *object, Object *owner,
	   const char *name)
{
	Departure *departure = departure_of(departures, object);

	if (departure != NULL)
		return departure;

	departure = arena_alloc(&review->arena, sizeof(Departure));
	*departure = (Departure){
		.object = object,
		.owner = owner,
		.name = arena_string(&review->arena, name),
		.site = review_site(review),
	};
	memo_set(&departures->by_object, review, object, "", departure);
	memo_set(&departures->by_place, review, owner, name, departure);
	if (object->kind != OBJECT_COLUMN)
	{
		departure->homonym = departures_named(departures, name);
		memo_set(&departures->by_name, review, NULL, name, departure);
	}
	departures->list = memo_append(review, departures->list, departure);
	return departure;
}

static bool
says_if_exists(const Node *node)
{
	if (IsA(node, DropStmt))
		return ((const DropStmt *) node)->missing_ok;
	return IsA(node, AlterTableCmd) &&
		   ((const AlterTableCmd *) node)->missing_ok;
}

static void
note_drop(Departures *departures, Review *review, const Change *change,
		  Object *object)
{
	Departure *departure;

	if (!clients_use(review->model, object))
		return;
	departure = depart(departures, review, object, object->owner, object->name);
	departure->site = review_site(review);
	departure->cascaded = object != change->object;
	departure->if_exists = says_if_exists(change->node);
}

/* DROP IF EXISTS of an unknown name, and then CREATE, makes a new object. */
static void
note_creation(Departures *departures, Model *model, const Object *object)
{
	Departure *departure =
		departure_from(departures, object->owner, object->name);

	if (departure != NULL && departure->if_exists &&
		departure->object->assumed &&
		find_namesake(model, departure->object, object->owner, object->name) ==
			object)
		departure->imagined = true;
}

void
departures_note(Departures *departures, Review *review, const Step *step)
{
	ListCell *cell;

	foreach (cell, step->changes)
	{
		const Change *change = lfirst(cell);
		ListCell *other;

		if (change->kind == CHANGE_CREATE)
			note_creation(departures, review->model, change->object);
		else if (change->kind == CHANGE_RENAME &&
				 clients_use(review->model, change->object))
			depart(departures, review, change->object, change->old_owner,
				   change->old_name);
		else if (change->kind == CHANGE_DROP)
		{
			note_drop(departures, review, change, change->object);
			foreach (other, change->cascaded)
				note_drop(departures, review, change, lfirst(other));
		}
	}
}

/* Whatever the visitor allocates is freed after each. */
void
departures_visit(const Departures *departures, Review *review,
				 DepartureVisitor visit)
{
	MemoryContext scratch = AllocSetContextCreate(
		review->context, "lint departure", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, departures->list)
	{
		CHECK_FOR_INTERRUPTS();
		visit(review, departures, lfirst(cell));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Can calls that were written for one routine reach another?  One that this
 * deploy makes is taken to be meant for them if it takes as many arguments.
 * An older overload must take the same ones.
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
 * What old code now reaches by the old name, or NULL.  If a column's table has
 * given its name to another, such as a view, the column is looked for there.
 */
Object *
departure_successor(const Departures *departures, Model *model,
					const Departure *departure)
{
	const Departure *moved = departure_of(departures, departure->owner);
	Object *owner = NULL;
	Object *namesake;

	if (moved != NULL)
		owner = departure_successor(departures, model, moved);
	namesake = find_namesake(model, departure->object,
							 owner != NULL ? owner : departure->owner,
							 departure->name);
	if (namesake == NULL || !is_routine(namesake))
		return namesake;

	for (Routine *routine = (Routine *) namesake; routine != NULL;
		 routine = routine->overload)
		if (!routine->object.dropped &&
			takes_calls_of(model, routine, (Routine *) departure->object))
			return &routine->object;
	return NULL;
}

/* A copy of the object under the name that old code knows, for quoting */
Object *
departure_as_found(const Departure *departure)
{
	Size size =
		is_routine(departure->object) ? sizeof(Routine) : sizeof(Object);
	Object *former = memcpy(palloc(size), departure->object, size);

	former->owner = departure->owner;
	former->name = departure->name;
	return former;
}

/* Such as "column t.a, column t.b and column t.c" */
const char *
departures_describe(const List *departures)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, departures)
	{
		const Object *old = departure_as_found(lfirst(cell));

		if (text.len > 0)
			appendStringInfoString(&text,
								   lnext(departures, cell) ? ", " : " and ");
		appendStringInfo(&text, "%s %s", object_noun(old), full_sql_name(old));
	}
	return text.data;
}
