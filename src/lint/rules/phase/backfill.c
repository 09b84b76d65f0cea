/*
 * backfill.c
 *		missing-backfill and unbatched-backfill: a column that is made NOT NULL
 *		before it is filled, and a whole table updated in one statement.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/fix/batches.h"
#include "lint/fix/recipe.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

typedef struct BackfillState
{
	List *looping;	   /* Findings to withdraw if their loop has a COMMIT */
	bool loop_commits; /* have we seen that COMMIT already? */
} BackfillState;

/* Report missing-backfill for a column in which the change forbids nulls. */
static void
report_unfilled(Deploy *deploy, const Change *change, const Column *column)
{
	const Object *table = column->object.owner;
	const char *name = full_sql_name(&column->object);
	const char *fix = recipe_require(
		psprintf(
			"First deploy code that sets %s, and fill the old rows: with batches of UPDATE in a migrate file, or with a job.",
			name),
		column, deploy->step);

	report(
		deploy, current_site(deploy), RULE_MISSING_BACKFILL, fix,
		"Column %s was added with no value, and no migration has filled it. %s fails on any row that %s had before then.",
		name,
		change->kind == CHANGE_SET_NOT_NULL
			? "NOT NULL"
			: psprintf("Constraint %s", quote_identifier(change->object->name)),
		object_sql_name(table));
}

/* Report each column in which a change forbids nulls before it is filled. */
static void
check_filled(Deploy *deploy, const Change *change)
{
	List *columns = columns_required_by(change, true);

	foreach_object (Column, column, columns, OBJECT_COLUMN)
		if (column->unfilled && is_live_column(deploy->model, &column->object))
			report_unfilled(deploy, change, column);
}

/* Report an UPDATE of a whole table, unless it is in a loop that commits. */
static void
check_batched(Deploy *deploy, const Step *step, const Change *change,
			  BackfillState *state)
{
	Finding *finding;

	if (change->kind != CHANGE_UPDATE || !change->whole_table ||
		state->loop_commits ||
		!is_live_table(deploy->model, (Table *) change->object))
		return;

	finding = report(
		deploy, current_site(deploy), RULE_UNBATCHED_BACKFILL,
		fix_unbatched(deploy, change),
		"This updates %s with no bound on the number of rows. Each stays locked until the commit, so writers of those rows wait for the whole update.",
		table_describe_sized((Table *) change->object));
	finding->is_minor = table_is_small(deploy, (Table *) change->object);
	if (step->source->loop != LOOP_NONE)
		state->looping = memo_append(deploy, state->looping, finding);
}

/* Check a step's changes.  A COMMIT in a loop withdraws the loop's findings. */
static void
backfill_step(Deploy *deploy, const Step *step, void *arg)
{
	BackfillState *state = arg;

	if (step->source->loop == LOOP_NONE)
		*state = (BackfillState){NIL};
	else if (step->source->kind == SOURCE_STATEMENT &&
			 IsA(step->source->tree, TransactionStmt))
	{
		foreach_ptr (Finding, finding, state->looping)
			finding->withdrawn = true;
		*state = (BackfillState){.loop_commits = true};
	}

	foreach_ptr (Change, change, step->changes)
	{
		check_filled(deploy, change);
		check_batched(deploy, step, change, state);
	}
}

const Detector backfill_detector = {
	.state_size = sizeof(BackfillState),
	.step = backfill_step,
};
