/*
 * broken_dependent.c
 *		broken-dependent: a trigger function names something that the deploy
 *		drops or renames.
 *
 * At the end of the deploy we parse each function that a trigger still calls,
 * and look its names up among the RemovedNames.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/old_code.h"
#include "lint/model/routine_lookup.h"
#include "lint/query/used_names.h"
#include "lint/rules/compatibility/compatibility.h"

typedef struct DependentSearch
{
	Deploy *deploy;
	const RemovedNames *removed_names;
	Memo *functions; /* maps each function to its UsedNames */
	Memo *reported;	 /* objects that have a finding */
	const TableTrigger *trigger;
} DependentSearch;

/* Report that the current trigger uses a removed name, once for each object. */
static void
report_broken(DependentSearch *search, RemovedName *removed)
{
	const Object *trigger = &search->trigger->object;
	const char *function = full_sql_name(&search->trigger->function->object);
	const char *table = object_sql_name(trigger->owner);
	Fix fix;

	if (memo_find(search->reported, removed->object, "") != NULL)
		return;
	memo_set(&search->reported, search->deploy, removed->object, "", removed);

	fix = fix_begin();
	fix_comment(
		&fix,
		"In the same transaction, CREATE OR REPLACE FUNCTION %s so that it does not use %s.  Or, if the trigger has served its purpose:",
		function, quote_identifier(removed->name));
	fix_sql(&fix, "DROP TRIGGER %s ON %s;", quote_identifier(trigger->name),
			table);
	report(
		search->deploy, removed->site, RULE_BROKEN_DEPENDENT, fix.text.data,
		"This %s %s, which function %s still names. The migration succeeds, and then writes to %s fail in trigger %s.",
		removed->object->dropped ? "drops" : "renames",
		removed_names_describe(list_make1(removed)), function, table,
		quote_identifier(trigger->name));
}

/* Did the object really exist, and has nothing taken its name? */
static bool
is_gone(const DependentSearch *search, const RemovedName *removed)
{
	return !removed->imagined &&
		   !removed_name_successor(search->removed_names, search->deploy->model,
								   removed);
}

/* Was the removed object in this schema?  If either is unknown, assume so. */
static bool
was_in(const RemovedName *removed, const char *schema)
{
	return schema == NULL || removed->owner == NULL ||
		   strcmp(removed->owner->name, schema) == 0;
}

/* Report a table that the function names, if the deploy has removed it. */
static void
check_table(DependentSearch *search, const RangeVar *name)
{
	RemovedName *removed =
		removed_names_named(search->removed_names, name->relname);

	if (removed == NULL || find_table(search->deploy->model, name) != NULL)
		return;
	for (; removed != NULL; removed = removed->homonym)
		if ((Object *) object_table(removed->object) == removed->object &&
			was_in(removed, name->schemaname) && is_gone(search, removed))
			report_broken(search, removed);
}

/* Report a routine that the function calls, if the deploy has removed it. */
static void
check_call(DependentSearch *search, const FuncCall *call)
{
	int length = list_length(call->funcname);
	const char *schema =
		length > 1 ? strVal(list_nth(call->funcname, length - 2)) : NULL;
	RemovedName *removed = removed_names_named(search->removed_names,
											   strVal(llast(call->funcname)));

	for (; removed != NULL; removed = removed->homonym)
	{
		const Routine *routine = (Routine *) removed->object;

		if (is_routine(removed->object) && was_in(removed, schema) &&
			list_length(call->args) >= routine->min_arguments &&
			list_length(call->args) <= routine->max_arguments &&
			is_gone(search, removed))
			report_broken(search, removed);
	}
}

/* Return the RemovedName of a column that the table no longer has, or NULL. */
static RemovedName *
lost_column(const DependentSearch *search, const Table *table, const char *name)
{
	/* A partition's column is recorded as removed from the parent. */
	for (const Table *owner = table; owner != NULL; owner = owner->parent)
	{
		RemovedName *removed =
			removed_name_from(search->removed_names, &owner->object, name);

		if (removed != NULL && !removed->imagined &&
			find_column(search->deploy->model, table, name) == NULL)
			return removed;
	}
	return NULL;
}

/* Report a column that the function uses, if the deploy has removed it. */
static void
check_column(DependentSearch *search, const UsedColumn *column)
{
	Model *model = search->deploy->model;
	RemovedName *lost = NULL;

	if (column->name == NULL)
		return;
	foreach_ptr (RangeVar, name, column->tables)
	{
		const Table *table = find_table(model, name);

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

/*
 * Check a function's tables, columns and calls.  The fields of NEW and OLD are
 * left to the caller, since their meaning depends on the trigger's table.
 */
static UsedNames *
check_function(DependentSearch *search, Routine *function)
{
	UsedNames *used = palloc0(sizeof(UsedNames));

	foreach_ptr (Node, statement,
				 routine_trees(search->deploy->model, function))
		used_names_collect(used, statement);
	foreach_ptr (RangeVar, name, used->tables)
		check_table(search, name);
	foreach_ptr (UsedColumn, column, used->columns)
		check_column(search, column);
	foreach_ptr (FuncCall, call, used->calls)
		check_call(search, call);
	return used;
}

/* Check a trigger's function, and the fields of NEW and OLD that it uses. */
static void
check_trigger(DependentSearch *search, const TableTrigger *trigger)
{
	const Object *function = &trigger->function->object;
	UsedNames *used = memo_find(search->functions, function, "");

	search->trigger = trigger;
	if (used == NULL)
	{
		used = check_function(search, trigger->function);
		memo_set(&search->functions, search->deploy, function, "", used);
	}
	foreach_ptr (char, name, used->row_fields)
	{
		RemovedName *lost =
			lost_column(search, object_table(&trigger->object), name);

		if (lost != NULL)
			report_broken(search, lost);
	}
}

/* Report each removed name that a trigger's function still uses. */
void
report_broken_dependents(Deploy *deploy, const RemovedNames *removed_names)
{
	DependentSearch search = {deploy, removed_names};
	const List *triggers;

	if (removed_names->list == NIL)
		return;

	triggers = model_triggers(deploy->model);
	foreach_object (TableTrigger, trigger, triggers, OBJECT_TRIGGER)
	{
		CHECK_FOR_INTERRUPTS();
		if (trigger->function != NULL)
			check_trigger(&search, trigger);
	}
}

/*
 * Might a trigger fill this column?  We assume so if a BEFORE INSERT row
 * trigger names it as a field of NEW.
 */
bool
trigger_may_fill(Model *model, const Column *column)
{
	const List *parts = column->object.owner->parts;
	UsedNames used = {NIL};
	ListCell *cell;

	foreach_object (TableTrigger, trigger, parts, OBJECT_TRIGGER)
	{
		if (trigger->function == NULL ||
			!TRIGGER_TYPE_MATCHES(trigger->events, TRIGGER_TYPE_ROW,
								  TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT))
			continue;
		foreach_ptr (Node, statement, routine_trees(model, trigger->function))
			used_names_collect(&used, statement);
	}
	foreach (cell, used.row_fields)
		if (strcmp(lfirst(cell), column->object.name) == 0)
			return true;
	return false;
}
