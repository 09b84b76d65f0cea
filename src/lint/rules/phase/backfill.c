/*
 * backfill.c
 *		missing-backfill and unbatched-backfill: a column that is made NOT NULL
 *		before it is filled, and a whole table updated in one statement.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/fix/recipe.h"
#include "lint/fix/snippet.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/query/clause.h"
#include "lint/query/used_names.h"
#include "lint/report/memo.h"
#include "lint/rules/checks.h"

typedef struct BackfillState
{
	List *looping; /* Findings to withdraw if their loop has a COMMIT */
} BackfillState;

static void
report_unfilled(Deploy *deploy, const Change *change, const Column *column)
{
	const Object *table = column->object.owner;
	const char *name = full_sql_name(&column->object);
	Fix fix = fix_begin();

	fix_comment(
		&fix,
		"First deploy code that sets %s, and fill the old rows: with batches of UPDATE in a migrate file, or with a job.",
		name);
	recipe_not_null(&fix, column);
	report(
		deploy, current_site(deploy), RULE_MISSING_BACKFILL, fix.text.data,
		"Column %s was added with no value, and no migration has filled it. %s fails on any row that %s had before then.",
		name,
		change->kind == CHANGE_SET_NOT_NULL
			? "NOT NULL"
			: psprintf("Constraint %s", quote_identifier(change->object->name)),
		object_sql_name(table));
}

static void
check_filled(Deploy *deploy, const Change *change)
{
	List *columns = columns_required_by(change, true);

	foreach_object (Column, column, columns, OBJECT_COLUMN)
		if (column->unfilled && is_live_column(deploy->model, &column->object))
			report_unfilled(deploy, change, column);
}

/* Does the update read a column that it also sets? */
static bool
feeds_on_itself(const UpdateStmt *update)
{
	UpdateStmt assignments = *update;
	UsedNames used = {NIL};

	assignments.whereClause = NULL;
	used_names_collect(&used, (Node *) &assignments);
	foreach_ptr (const UsedColumn, column, used.columns)
	{
		if (column->assigned || column->name == NULL ||
			linitial(column->tables) != update->relation)
			continue;
		foreach_ptr (ResTarget, each, update->targetList)
			if (strcmp(each->name, column->name) == 0)
				return true;
	}
	return false;
}

/*
 * Return a fix that runs the UPDATE in batches, or NULL if we cannot write one.
 */
static const char *
propose_batches(const Deploy *deploy, const Change *change)
{
	const SourceStatement *source = deploy->step->source;
	const UpdateStmt *update = (UpdateStmt *) change->node;
	Snippet text;
	const char *sql;
	int where;
	Fix fix = fix_begin();

	/* Inside a DO block, the statement may use that block's variables. */
	if (change->node != source->tree || !IsA(update, UpdateStmt) ||
		source->nested)
		return NULL;
	if (feeds_on_itself(update))
	{
		fix_comment(&fix, "%s", lint_rules[RULE_UNBATCHED_BACKFILL].advice);
		fix_comment(
			&fix,
			"The new values depend on the old, so make sure that a restart skips the rows that are done, or leaves them as they are.");
		return fix.text.data;
	}

	text = snippet_of(source->text);
	text = snippet_before(text, snippet_find(text, "returning"));
	where = snippet_find(text, "where");
	sql = snippet_sql(snippet_before(text, where));
	if (update->whereClause != NULL)
		sql = psprintf("%s WHERE (%s)", sql,
					   snippet_sql(snippet_from(text, where + 1)));

	fix_comment(&fix, "In a file of its own:");
	recipe_batches(&fix, &deploy->migration->script, (Table *) change->object,
				   range_alias(update->relation), sql,
				   update->whereClause != NULL);
	return fix.text.data;
}

static void
check_batched(Deploy *deploy, const Step *step, const Change *change,
			  BackfillState *state)
{
	Finding *finding;

	if (change->kind != CHANGE_UPDATE || !change->whole_table ||
		!is_live_table(deploy->model, (Table *) change->object))
		return;

	finding = report(
		deploy, current_site(deploy), RULE_UNBATCHED_BACKFILL,
		propose_batches(deploy, change),
		"This updates %s with no bound on the number of rows. Each stays locked until the commit, so writers of those rows wait for the whole update.",
		object_describe(change->object));
	if (step->source->in_loop)
		state->looping = memo_append(deploy, state->looping, finding);
}

static void
backfill_step(Deploy *deploy, const Step *step, void *arg)
{
	BackfillState *state = arg;

	if (step->source->kind == SOURCE_STATEMENT && step->source->in_loop &&
		IsA(step->source->tree, TransactionStmt))
	{
		foreach_ptr (Finding, finding, state->looping)
			finding->withdrawn = true;
		state->looping = NIL;
	}
	else if (!step->source->in_loop)
		state->looping = NIL;

	foreach_ptr (Change, change, step->changes)
	{
		check_filled(deploy, change);
		check_batched(deploy, step, change, state);
	}
}

const Check backfill_check = {
	.state_size = sizeof(BackfillState),
	.step = backfill_step,
};
