/*
 * compatibility.c
 *		The compatibility hazard: can old code still run against the new
 *		schema?
 *
 * Old code sees the schema as the whole deploy leaves it.  A later statement
 * can therefore repair what an earlier one broke, so we decide nearly
 * everything at the end of the deploy.  This file checks changes to columns and
 * enum labels.  removed_objects.c and broken_dependent.c check objects that are
 * dropped or renamed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lint/ddl/user_type.h"
#include "lint/fix/recipe.h"
#include "lint/fix/replace_column.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/model/type.h"
#include "lint/rules/compatibility/compatibility.h"
#include "lint/rules/detectors.h"

/* What the deploy has done to a column: the Site of each change, or NULL */
typedef struct ColumnHistory
{
	Column *column;
	Site *retyped;
	ColumnType old_type;
	const char *conversion; /* see retype_conversion() */
	Site *lost_default;
	Site *lost_not_null;
	Site *checked; /* added "check", a NOT VALID constraint against nulls */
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
	RemovedNames removed_names;
	Memo *by_column;
	List *histories;
	Memo *new_labels;
	List *renamed_labels;
} CompatibilityState;

/* Find or add the record of what the deploy has done to a column. */
static ColumnHistory *
history_of(Deploy *deploy, CompatibilityState *state, Object *column)
{
	ColumnHistory *history = memo_find(state->by_column, column, "");

	if (history == NULL)
	{
		history = arena_alloc(&deploy->arena, sizeof(ColumnHistory));
		history->column = (Column *) column;
		memo_set(&state->by_column, deploy, column, "", history);
		state->histories = memo_append(deploy, state->histories, history);
	}
	return history;
}

/* Can we write the step again from the column's name and type alone? */
static bool
adds_only_this(const Step *step, const Column *column)
{
	const AlterTableStmt *alter = (AlterTableStmt *) step->source->tree;

	return list_length(step->changes) == 1 && IsA(alter, AlterTableStmt) &&
		   list_length(alter->cmds) == 1 && type_can_be_added(column->type);
}

/*
 * Report a new NOT NULL column with no default.  Adding it fails at once if the
 * table has rows, so we need not wait for the end of the deploy.
 */
static void
report_required_addition(Deploy *deploy, const Column *column)
{
	Fix fix = fix_begin();

	fix_comment(
		&fix,
		"Give the column a default.  If no value suits, allow nulls at first.");
	if (adds_only_this(deploy->step, column))
	{
		fix_deploy(&fix, "add it, deploy code that sets it, and backfill it");
		fix_comment(&fix, "idemkey: phase expand");
		fix_sql(&fix, "ALTER TABLE %s ADD COLUMN %s %s;",
				object_sql_name(column->object.owner),
				quote_identifier(column->object.name), type_sql(column->type));
		recipe_not_null(&fix, column);
	}
	report(
		deploy, current_site(deploy), RULE_REQUIRED_COLUMN, fix.text.data,
		"New column %s allows no nulls and has no default. Adding it fails if the table has rows; if it has none, inserts from old code fail.",
		full_sql_name(&column->object));
}

/*
 * Report a renamed enum label.  We withdraw that if the old label comes back.
 */
static void
report_renamed_label(Deploy *deploy, CompatibilityState *state,
					 const Change *change)
{
	RenamedLabel *renamed = arena_alloc(&deploy->arena, sizeof(RenamedLabel));
	const char *type = object_sql_name(change->object);
	const char *from = quote_literal_cstr(change->old_name);
	const char *to = quote_literal_cstr(change->label);
	Fix fix = fix_begin();

	fix_comment(&fix, "Add %s beside %s, with ALTER TYPE %s ADD VALUE.", to,
				from, type);
	fix_comment(
		&fix,
		"Deploy code that reads both labels, then code that writes %s.  Then update the rows that hold %s in batches, and leave that label unused.",
		to, from);

	renamed->type = (UserType *) change->object;
	renamed->label = arena_string(&deploy->arena, change->old_name);
	renamed->finding = report(
		deploy, current_site(deploy), RULE_RENAME_OBJECT, fix.text.data,
		"Label %s of type %s becomes %s. Old code fails when it sends the old label, and reads one that it does not know.",
		from, type, to);
	state->renamed_labels = memo_append(deploy, state->renamed_labels, renamed);
}

/* Note an added or renamed label, and report a rename of one old code knows. */
static void
note_label(Deploy *deploy, CompatibilityState *state, const Change *change)
{
	if (change->kind == CHANGE_RENAME_LABEL &&
		memo_find(state->new_labels, change->object, change->old_name) == NULL)
		report_renamed_label(deploy, state, change);
	memo_set(&state->new_labels, deploy, change->object, change->label,
			 change->object);
}

/*
 * Report a new column that inserts must set, and note a new constraint that
 * forbids nulls in a new column.
 */
static void
note_creation(Deploy *deploy, CompatibilityState *state, const Change *change)
{
	Object *object = change->object;
	List *required = columns_required_by(change, false);

	if (is_live_column(deploy->model, object) &&
		column_is_required((Column *) object))
		report_required_addition(deploy, (Column *) object);

	/* Note NOT VALID constraints only; phase detectors handle valid ones. */
	foreach_object (Object, column, required, OBJECT_COLUMN)
		if (is_live_column(deploy->model, column) &&
			object_is_new(deploy->model, column))
		{
			ColumnHistory *history = history_of(deploy, state, column);

			history->checked = current_site(deploy);
			history->check = object;
		}
}

/* Note a column's first change of type.  A second one voids the conversion. */
static void
note_retype(Deploy *deploy, CompatibilityState *state, const Change *change)
{
	ColumnHistory *history = history_of(deploy, state, change->object);
	const char *conversion;

	history->conversion = NULL;
	if (history->retyped != NULL)
		return;
	conversion = retype_conversion(deploy->step, history->column);
	if (conversion != NULL)
		history->conversion = arena_string(&deploy->arena, conversion);
	history->retyped = current_site(deploy);
	history->old_type = change->old_type;
}

/* Note a change that may break old code, to judge it when the deploy ends. */
static void
record_change(Deploy *deploy, CompatibilityState *state, const Change *change)
{
	Object *object = change->object;
	bool in_use = old_code_uses(deploy->model, object);
	bool contract = deploy->migration->script.phase == PHASE_CONTRACT;

	if (change->kind == CHANGE_CREATE)
		note_creation(deploy, state, change);
	else if (change->label != NULL && in_use)
		note_label(deploy, state, change);
	else if (change->kind == CHANGE_RETYPE && in_use)
		note_retype(deploy, state, change);
	else if (change->kind == CHANGE_DROP_NOT_NULL && in_use)
		history_of(deploy, state, object)->lost_not_null = current_site(deploy);

	/*
	 * A contract file may drop an existing column's default, since it declares
	 * that all running code sets the column.
	 */
	else if (change->kind == CHANGE_DROP_DEFAULT &&
			 is_live_column(deploy->model, object) && !(contract && in_use))
		history_of(deploy, state, object)->lost_default = current_site(deploy);
}

/* Note the names that a step removes, and its changes to columns and labels. */
static void
compatibility_step(Deploy *deploy, const Step *step, void *arg)
{
	CompatibilityState *state = arg;

	removed_names_note(&state->removed_names, deploy, step);
	foreach_ptr (Change, change, step->changes)
		record_change(deploy, state, change);
}

/*
 * Has an enum been replaced by a new one of the same name?  Then
 * removed_objects.c compares their labels, and the column's type has not really
 * changed.
 */
static bool
type_was_replaced(Deploy *deploy, const RemovedNames *removed_names,
				  ColumnType from, ColumnType to)
{
	const RemovedName *removed;

	if (from.user == NULL || to.user == NULL || from.array != to.array ||
		!to.user->is_enum)
		return false;
	removed = removed_name_of(removed_names, &from.user->object);
	return removed != NULL &&
		   removed_name_successor(removed_names, deploy->model, removed) ==
			   &to.user->object;
}

/*
 * Report a change of type that can break old code.  "conversion" may be NULL.
 */
static void
judge_type(Deploy *deploy, const RemovedNames *removed_names, Site *site,
		   const Column *column, ColumnType old_type, const char *conversion)
{
	const char *harm = retype_harm(old_type, column->type);

	if (harm == NULL ||
		type_was_replaced(deploy, removed_names, old_type, column->type))
		return;

	report(deploy, site, RULE_CHANGE_TYPE,
		   recipe_retype_column(deploy->model, &site->migration->script, column,
								conversion),
		   "Column %s changes %sto %s. %s", full_sql_name(&column->object),
		   old_type.name ? psprintf("from %s ", type_sql(old_type)) : "",
		   type_sql(column->type), harm);
}

/* Report a dropped default, if inserts that omit the column may now fail. */
static void
judge_default(Deploy *deploy, Site *site, const Column *column)
{
	bool unknown = column->object.assumed && !column->not_null;

	if ((unknown ? column_fills_itself(column) : !column_is_required(column)) ||
		trigger_may_fill(deploy->model, column))
		return;

	report(
		deploy, site, RULE_REQUIRED_COLUMN,
		"-- Keep the default until all running code sets the column.  Then drop it in a later contract file.",
		"Column %s %s and loses its default, so inserts from old code that leave it out fail.",
		full_sql_name(&column->object),
		unknown ? "is not known to allow nulls" : "allows no nulls");
}

/* Report a constraint that forbids nulls in a new column that nothing fills. */
static void
judge_check(Deploy *deploy, Site *site, const Column *column,
			const Object *check)
{
	if (check->dropped || column_fills_itself(column) ||
		trigger_may_fill(deploy->model, column))
		return;

	report(
		deploy, site, RULE_REQUIRED_COLUMN,
		recipe_require(
			"Leave the constraint out of the deploy that adds the column.",
			column, NULL),
		"Constraint %s allows no nulls in new column %s, which has no default. NOT VALID spares only the old rows, so inserts from old code fail.",
		quote_identifier(check->name), full_sql_name(&column->object));
}

/* Report the deploy's net changes to a column that still exists. */
static void
judge_column(Deploy *deploy, const RemovedNames *removed_names,
			 const ColumnHistory *history)
{
	const Column *column = history->column;

	if (column->object.dropped || column->object.owner->dropped)
		return;
	if (history->retyped != NULL)
		judge_type(deploy, removed_names, history->retyped, column,
				   history->old_type, history->conversion);
	if (history->lost_default != NULL && history->lost_not_null == NULL)
		judge_default(deploy, history->lost_default, column);
	if (history->checked != NULL)
		judge_check(deploy, history->checked, column, history->check);
	if (history->lost_not_null != NULL && !column->not_null)
		report(
			deploy, history->lost_not_null, RULE_DROP_NOT_NULL, NULL,
			"Column %s now allows nulls. Old code that reads it may fail on the first one.",
			full_sql_name(&column->object));
}

/*
 * Check a column that is replaced by another of the same name, which amounts to
 * a change of type.  A contract file may do this, since it is the last step of
 * the recipe for changing a type.
 */
static void
judge_replacement(Deploy *deploy, const RemovedNames *removed_names,
				  RemovedName *removed)
{
	const Column *old = (Column *) removed->object;
	const Column *newer;

	if (removed->object->kind != OBJECT_COLUMN || old->type.name == NULL ||
		removed->site->migration->script.phase == PHASE_CONTRACT)
		return;
	newer = (Column *) removed_name_successor(removed_names, deploy->model,
											  removed);
	if (newer != NULL && newer != old && newer->type.name != NULL)
		judge_type(deploy, removed_names, removed->site, newer, old->type,
				   NULL);
}

/* Judge all that was noted against the schema as the deploy leaves it. */
static void
compatibility_end_deploy(Deploy *deploy, void *arg)
{
	CompatibilityState *state = arg;
	MemoryContext scratch = AllocSetContextCreate(
		deploy->context, "lint compatibility", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	foreach_ptr (RenamedLabel, renamed, state->renamed_labels)
	{
		CHECK_FOR_INTERRUPTS();
		renamed->finding->withdrawn = enum_has(renamed->type, renamed->label);
	}
	foreach_ptr (ColumnHistory, history, state->histories)
	{
		CHECK_FOR_INTERRUPTS();
		judge_column(deploy, &state->removed_names, history);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);

	removed_names_visit(&state->removed_names, deploy, judge_replacement);
	report_removals(deploy, &state->removed_names);
	report_broken_dependents(deploy, &state->removed_names);
}

const Detector compatibility_detector = {
	.state_size = sizeof(CompatibilityState),
	.step = compatibility_step,
	.end_deploy = compatibility_end_deploy,
};
