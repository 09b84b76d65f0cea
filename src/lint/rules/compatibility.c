/*
 * compatibility.c
 *		Can old code go on running against the new schema?
 *
 * Old code meets the schema as the whole deploy leaves it, so a later statement
 * can excuse an earlier one, and nearly everything is decided at the end.  This
 * file judges columns and labels that keep their objects; removal.c and
 * dependent.c judge what is dropped or renamed.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lint/rules/checks.h"
#include "lint/rules/clients.h"
#include "lint/rules/compatibility.h"
#include "lint/rules/recipe.h"

/* What the deploy has done to a column.  A Site is NULL until it has. */
typedef struct ColumnHistory
{
	Column *column;
	Site *retyped;
	ColumnType old_type;
	Site *lost_default;
	Site *lost_not_null;
	Site *checked; /* an unvalidated constraint forbids nulls in it */
	const Object *check;
} ColumnHistory;

typedef struct RenamedLabel
{
	const UserType *type;
	const char *label;
	Finding *finding;
} RenamedLabel;

typedef struct CompatibilityState
{
	Departures departures;
	Memo *by_column;
	List *histories;
	Memo *new_labels;
	List *renamed_labels;
} CompatibilityState;

static ColumnHistory *
history_of(Review *review, CompatibilityState *state, Object *column)
{
	ColumnHistory *history = memo_find(state->by_column, column, "");

	if (history == NULL)
	{
		history = arena_alloc(&review->arena, sizeof(ColumnHistory));
		history->column = (Column *) column;
		memo_set(&state->by_column, review, column, "", history);
		state->histories = memo_append(review, state->histories, history);
	}
	return history;
}

/* This fails on the table's rows at once, so nothing later can excuse it. */
static void
report_required_addition(Review *review, const Column *column)
{
	Fix fix = fix_begin();

	fix_comment(&fix, "Give the column a default.  If no value suits:");
	fix_deploy(&fix, "allow nulls, deploy code that sets the column, and "
					 "backfill it");
	fix_comment(&fix, "idemkey: phase expand");
	fix_sql(&fix, "ALTER TABLE %s ADD COLUMN %s %s;",
			object_sql_name(column->object.owner),
			quote_identifier(column->object.name),
			type_sql(type_base(column->type)));
	recipe_not_null(&fix, column);
	report(
		review, review_site(review), RULE_REQUIRED_COLUMN, fix.text.data,
		"New column %s allows no nulls and has no default. Adding it fails if the table has rows; if it has none, inserts from old code fail.",
		full_sql_name(&column->object));
}

static void
report_renamed_label(Review *review, CompatibilityState *state,
					 const Change *change)
{
	RenamedLabel *renamed = arena_alloc(&review->arena, sizeof(RenamedLabel));
	const char *type = object_sql_name(change->object);
	const char *from = quote_literal_cstr(change->old_name);
	const char *to = quote_literal_cstr(change->label);
	Fix fix = fix_begin();

	fix_comment(&fix, "idemkey: phase expand");
	fix_sql(&fix, "ALTER TYPE %s ADD VALUE IF NOT EXISTS %s;", type, to);
	fix_comment(
		&fix,
		"Deploy code that reads both labels, then code that writes %s.  Then update the rows that hold %s in batches, and leave that label unused.",
		to, from);

	renamed->type = (UserType *) change->object;
	renamed->label = arena_string(&review->arena, change->old_name);
	renamed->finding = report(
		review, review_site(review), RULE_RENAME_OBJECT, fix.text.data,
		"Label %s of type %s becomes %s. Old code fails when it sends the old label, and reads one that it does not know.",
		from, type, to);
	state->renamed_labels = memo_append(review, state->renamed_labels, renamed);
}

static void
note_label(Review *review, CompatibilityState *state, const Change *change)
{
	if (change->kind == CHANGE_RENAME_LABEL &&
		memo_find(state->new_labels, change->object, change->old_name) == NULL)
		report_renamed_label(review, state, change);
	memo_set(&state->new_labels, review, change->object, change->label,
			 change->object);
}

static void
note_creation(Review *review, CompatibilityState *state, const Change *change)
{
	Object *object = change->object;
	List *required = columns_required_by(change, false);

	if (is_live_column(review->model, object) &&
		column_is_required((Column *) object))
		report_required_addition(review, (Column *) object);

	/* One that checks the old rows as well is for the phase rules. */
	foreach_object (Object, column, required, OBJECT_COLUMN)
		if (is_live_column(review->model, column) &&
			object_is_new(review->model, column))
		{
			ColumnHistory *history = history_of(review, state, column);

			history->checked = review_site(review);
			history->check = object;
		}
}

static void
note_retype(Review *review, CompatibilityState *state, const Change *change)
{
	ColumnHistory *history = history_of(review, state, change->object);

	if (history->retyped != NULL)
		return;
	history->retyped = review_site(review);
	history->old_type = change->old_type;
}

static void
note_change(Review *review, CompatibilityState *state, const Change *change)
{
	Object *object = change->object;
	bool in_use = clients_use(review->model, object);
	bool contract = review->migration->script.phase == PHASE_CONTRACT;

	if (change->kind == CHANGE_CREATE)
		note_creation(review, state, change);
	else if (change->label != NULL && in_use)
		note_label(review, state, change);
	else if (change->kind == CHANGE_RETYPE && in_use)
		note_retype(review, state, change);
	else if (change->kind == CHANGE_DROP_NOT_NULL && in_use)
		history_of(review, state, object)->lost_not_null = review_site(review);

	/* A contract file says that all running code sets the columns it knows. */
	else if (change->kind == CHANGE_DROP_DEFAULT &&
			 is_live_column(review->model, object) && !(contract && in_use))
		history_of(review, state, object)->lost_default = review_site(review);
}

static void
compatibility_step(Review *review, const Step *step, void *arg)
{
	CompatibilityState *state = arg;
	ListCell *cell;

	departures_note(&state->departures, review, step);
	foreach (cell, step->changes)
		note_change(review, state, lfirst(cell));
}

/* Has the new type taken the old one's name?  Then removal.c compares them. */
static bool
type_was_replaced(Review *review, const Departures *departures, ColumnType from,
				  ColumnType to)
{
	const Departure *departure;

	if (from.user == NULL || to.user == NULL || from.array != to.array ||
		!to.user->is_enum)
		return false;
	departure = departure_of(departures, &from.user->object);
	return departure != NULL &&
		   departure_successor(departures, review->model, departure) ==
			   &to.user->object;
}

static void
judge_type(Review *review, const Departures *departures, Site *site,
		   const Column *column, ColumnType old_type)
{
	const char *harm = retype_harm(old_type, column->type);
	const char *name = column->object.name;
	Fix fix;

	if (harm == NULL ||
		type_was_replaced(review, departures, old_type, column->type))
		return;

	fix = fix_begin();
	recipe_replace_column(&fix, &site->migration->script, column, name,
						  makeObjectName(name, NULL, "new"), true);
	report(review, site, RULE_CHANGE_TYPE, fix.text.data,
		   "Column %s changes %sto %s. %s", full_sql_name(&column->object),
		   old_type.name ? psprintf("from %s ", type_sql(old_type)) : "",
		   type_sql(column->type), harm);
}

static void
judge_default(Review *review, Site *site, const Column *column)
{
	bool unknown = column->object.assumed && !column->not_null;
	Fix fix;

	if ((unknown ? column_fills_itself(column) : !column_is_required(column)) ||
		trigger_may_fill(review->model, column))
		return;

	fix = fix_begin();
	fix_comment(
		&fix,
		"Keep the default until all running code sets the column.  Then, in a later deploy:");
	fix_comment(&fix, "idemkey: phase contract");
	fix_sql(&fix, "ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT;",
			object_sql_name(column->object.owner),
			quote_identifier(column->object.name));
	report(
		review, site, RULE_REQUIRED_COLUMN, fix.text.data,
		"Column %s %s and loses its default, so inserts from old code that leave it out fail.",
		full_sql_name(&column->object),
		unknown ? "is not known to allow nulls" : "allows no nulls");
}

static void
judge_check(Review *review, Site *site, const Column *column,
			const Object *check)
{
	Fix fix;

	if (check->dropped || column_fills_itself(column) ||
		trigger_may_fill(review->model, column))
		return;

	fix = fix_begin();
	fix_comment(&fix, "Leave the constraint out of the deploy that adds the "
					  "column.");
	recipe_not_null(&fix, column);
	report(
		review, site, RULE_REQUIRED_COLUMN, fix.text.data,
		"Constraint %s allows no nulls in new column %s, which has no default. NOT VALID spares only the old rows, so inserts from old code fail.",
		quote_identifier(check->name), full_sql_name(&column->object));
}

static void
judge_column(Review *review, const Departures *departures,
			 const ColumnHistory *history)
{
	const Column *column = history->column;

	if (column->object.dropped || column->object.owner->dropped)
		return;
	if (history->retyped != NULL)
		judge_type(review, departures, history->retyped, column,
				   history->old_type);
	if (history->lost_default != NULL && history->lost_not_null == NULL)
		judge_default(review, history->lost_default, column);
	if (history->checked != NULL)
		judge_check(review, history->checked, column, history->check);
	if (history->lost_not_null != NULL && !column->not_null)
		report(
			review, history->lost_not_null, RULE_DROP_NOT_NULL, NULL,
			"Column %s now allows nulls. Old code that reads it may fail on the first one.",
			full_sql_name(&column->object));
}

/*
 * A column that takes another's name has in effect changed its type.  That is
 * how a change of type is meant to end, so a contract file may do it.
 */
static void
judge_replacement(Review *review, const Departures *departures,
				  Departure *departure)
{
	const Column *old = (Column *) departure->object;
	const Column *newer;

	if (departure->object->kind != OBJECT_COLUMN || old->type.name == NULL ||
		departure->site->migration->script.phase == PHASE_CONTRACT)
		return;
	newer =
		(Column *) departure_successor(departures, review->model, departure);
	if (newer != NULL && newer != old && newer->type.name != NULL)
		judge_type(review, departures, departure->site, newer, old->type);
}

static void
compatibility_end_deploy(Review *review, void *arg)
{
	CompatibilityState *state = arg;
	MemoryContext scratch = AllocSetContextCreate(
		review->context, "lint compatibility", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, state->renamed_labels)
	{
		RenamedLabel *renamed = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		renamed->finding->withdrawn = enum_has(renamed->type, renamed->label);
	}
	foreach (cell, state->histories)
	{
		CHECK_FOR_INTERRUPTS();
		judge_column(review, &state->departures, lfirst(cell));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);

	departures_visit(&state->departures, review, judge_replacement);
	report_removals(review, &state->departures);
	report_broken_dependents(review, &state->departures);
}

const Check compatibility_check = {
	.state_size = sizeof(CompatibilityState),
	.step = compatibility_step,
	.end_deploy = compatibility_end_deploy,
};
