/*
 * dependent.c
 *		broken-dependent: trigger functions that name what a deploy takes away.
 *
 * Each function that a trigger still calls is read once, at the deploy's end,
 * and its names are looked up among the departures.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/rules/clients.h"
#include "lint/rules/compatibility.h"
#include "lint/rules/mention.h"

typedef struct Search
{
	Review *review;
	const Departures *departures;
	Memo *functions; /* to their Mentions */
	Memo *reported;	 /* objects that have a finding */
	const TableTrigger *trigger;
} Search;

static void
report_broken(Search *search, Departure *departure)
{
	const Object *trigger = &search->trigger->object;
	const char *function = full_sql_name(&search->trigger->function->object);
	const char *table = object_sql_name(trigger->owner);
	Fix fix;

	if (memo_find(search->reported, departure->object, "") != NULL)
		return;
	memo_set(&search->reported, search->review, departure->object, "",
			 departure);

	fix = fix_begin();
	fix_comment(
		&fix,
		"In the same transaction, CREATE OR REPLACE FUNCTION %s so that it does not use %s.  Or, if the trigger has served its purpose:",
		function, quote_identifier(departure->name));
	fix_sql(&fix, "DROP TRIGGER %s ON %s;", quote_identifier(trigger->name),
			table);
	report(
		search->review, departure->site, RULE_BROKEN_DEPENDENT, fix.text.data,
		"This %s %s, which function %s still names. The migration succeeds, and then writes to %s fail in trigger %s.",
		departure->object->dropped ? "drops" : "renames",
		departures_describe(list_make1(departure)), function, table,
		quote_identifier(trigger->name));
}

static bool
is_gone(const Search *search, const Departure *departure)
{
	return !departure->imagined &&
		   !departure_successor(search->departures, search->review->model,
								departure);
}

/* Was it in this schema?  With none given, any might be on the search path. */
static bool
was_in(const Departure *departure, const char *schema)
{
	return schema == NULL || departure->owner == NULL ||
		   strcmp(departure->owner->name, schema) == 0;
}

static void
check_table(Search *search, const RangeVar *name)
{
	Departure *departure = departures_named(search->departures, name->relname);

	if (departure == NULL || find_table(search->review->model, name) != NULL)
		return;
	for (; departure != NULL; departure = departure->homonym)
		if ((Object *) object_table(departure->object) == departure->object &&
			was_in(departure, name->schemaname) && is_gone(search, departure))
			report_broken(search, departure);
}

static void
check_call(Search *search, const FuncCall *call)
{
	int length = list_length(call->funcname);
	const char *schema =
		length > 1 ? strVal(list_nth(call->funcname, length - 2)) : NULL;
	Departure *departure =
		departures_named(search->departures, strVal(llast(call->funcname)));

	for (; departure != NULL; departure = departure->homonym)
	{
		const Routine *routine = (Routine *) departure->object;

		if (is_routine(departure->object) && was_in(departure, schema) &&
			list_length(call->args) >= routine->min_arguments &&
			list_length(call->args) <= routine->max_arguments &&
			is_gone(search, departure))
			report_broken(search, departure);
	}
}

/* The column that a table has lost under this name, or NULL */
static Departure *
lost_column(const Search *search, const Table *table, const char *name)
{
	/* A partition's columns go with its parent's. */
	for (const Table *owner = table; owner != NULL; owner = owner->parent)
	{
		Departure *departure =
			departure_from(search->departures, &owner->object, name);

		if (departure != NULL && !departure->imagined &&
			find_column(search->review->model, table, name) == NULL)
			return departure;
	}
	return NULL;
}

static void
check_column(Search *search, const ColumnMention *column)
{
	Model *model = search->review->model;
	Departure *lost = NULL;
	ListCell *cell;

	if (column->name == NULL)
		return;
	foreach (cell, column->tables)
	{
		const Table *table = find_table(model, lfirst(cell));

		if (table == NULL)
			continue;
		if (find_column(model, table, column->name) != NULL)
			return;
		if (lost == NULL)
			lost = lost_column(search, table, column->name);
	}
	if (lost != NULL)
		report_broken(search, lost);
}

/* Check the names that mean the same whichever trigger calls the function. */
static Mentions *
check_function(Search *search, Routine *function)
{
	Mentions *mentions = palloc0(sizeof(Mentions));
	ListCell *cell;

	foreach (cell, routine_trees(search->review->model, function))
		mentions_collect(mentions, lfirst(cell));
	foreach (cell, mentions->tables)
		check_table(search, lfirst(cell));
	foreach (cell, mentions->columns)
		check_column(search, lfirst(cell));
	foreach (cell, mentions->calls)
		check_call(search, lfirst(cell));
	return mentions;
}

static void
check_trigger(Search *search, const TableTrigger *trigger)
{
	const Object *function = &trigger->function->object;
	Mentions *mentions = memo_find(search->functions, function, "");
	ListCell *cell;

	search->trigger = trigger;
	if (mentions == NULL)
	{
		mentions = check_function(search, trigger->function);
		memo_set(&search->functions, search->review, function, "", mentions);
	}
	foreach (cell, mentions->row_fields)
	{
		Departure *lost =
			lost_column(search, object_table(&trigger->object), lfirst(cell));

		if (lost != NULL)
			report_broken(search, lost);
	}
}

void
report_broken_dependents(Review *review, const Departures *departures)
{
	Search search = {review, departures};
	const List *triggers;

	if (departures->list == NIL)
		return;

	triggers = model_triggers(review->model);
	foreach_object (TableTrigger, trigger, triggers, OBJECT_TRIGGER)
	{
		CHECK_FOR_INTERRUPTS();
		if (trigger->function != NULL)
			check_trigger(&search, trigger);
	}
}

/* Does a trigger that runs before each insert name the column of NEW? */
bool
trigger_may_fill(Model *model, const Column *column)
{
	const List *parts = column->object.owner->parts;
	Mentions mentions = {NIL};
	ListCell *cell;

	foreach_object (TableTrigger, trigger, parts, OBJECT_TRIGGER)
	{
		if (trigger->function == NULL ||
			!TRIGGER_TYPE_MATCHES(trigger->events, TRIGGER_TYPE_ROW,
								  TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT))
			continue;
		foreach (cell, routine_trees(model, trigger->function))
			mentions_collect(&mentions, lfirst(cell));
	}
	foreach (cell, mentions.row_fields)
		if (strcmp(lfirst(cell), column->object.name) == 0)
			return true;
	return false;
}
