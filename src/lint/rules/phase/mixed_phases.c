/*
 * mixed_phases.c
 *		mixed-phases: a contract step that relies on a step of the same deploy.
 *
 * An addition and a drop that merely share a deploy are not reported.  They
 * must be linked by data: what is dropped was copied elsewhere, or what becomes
 * NOT NULL was added or filled.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/fix/recipe.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/old_code.h"
#include "lint/query/used_names.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

/* Memo keys used in place of a column's name, for reading a table or "*" */
#define SOME_COLUMNS ""
#define ALL_COLUMNS "*"

/* A statement that fills a table or a column */
typedef struct Backfill
{
	const Migration *migration;
	int line;
	const Object *table;
	const char *column; /* the first column that it updates, or NULL */
} Backfill;

/*
 * A new column that is made NOT NULL.  We withdraw the finding if the column
 * has a default by the end of the deploy.
 */
typedef struct Requirement
{
	const Column *column;
	Finding *finding;
} Requirement;

/*
 * The memos map a table and a column's name to the first Backfill that read or
 * filled the column.
 */
typedef struct MixedState
{
	Memo *read;
	Memo *filled;
	List *requirements;
} MixedState;

/*
 * Store a copy of a Backfill under a live table and a name, if it is the first.
 */
static void
remember(Memo **memo, Deploy *deploy, const Table *table, const char *name,
		 const Backfill *backfill)
{
	Backfill *copy;

	if (!is_live_table(deploy->model, table) ||
		memo_find(*memo, &table->object, name) != NULL)
		return;

	copy = arena_alloc(&deploy->arena, sizeof(Backfill));
	*copy = *backfill;
	if (copy->column != NULL)
		copy->column = arena_string(&deploy->arena, copy->column);
	memo_set(memo, deploy, &table->object, name, copy);
}

/*
 * Record that a backfill reads a column.  We record it for each table that it
 * may belong to, up to the first that is known to have the column.
 */
static void
note_read(Deploy *deploy, MixedState *state, const UsedColumn *column,
		  const Backfill *backfill)
{
	foreach_ptr (RangeVar, name, column->tables)
	{
		const Table *table = find_table(deploy->model, name);

		if (table == NULL)
			continue;
		if (column->name == NULL)
			remember(&state->read, deploy, table, ALL_COLUMNS, backfill);
		else if (&table->object != backfill->table || !backfill->column ||
				 strcmp(column->name, backfill->column) != 0)
			remember(&state->read, deploy, table, column->name, backfill);

		if (column->name && find_column(deploy->model, table, column->name))
			break;
	}
}

/* Record the columns that a statement fills, and the data that it reads. */
static void
note_backfill(Deploy *deploy, MixedState *state, const Step *step,
			  const Change *change)
{
	Backfill backfill = {deploy->migration, step->source->place.line,
						 change->object};
	UsedNames used = {NIL};

	used_names_collect(&used, step->source->tree);
	foreach_ptr (const UsedColumn, column, used.columns)
	{
		if (!column->assigned || change->kind != CHANGE_UPDATE ||
			find_table(deploy->model, linitial(column->tables)) !=
				(Table *) change->object)
			continue;
		if (backfill.column == NULL)
			backfill.column = column->name;
		remember(&state->filled, deploy, (Table *) change->object, column->name,
				 &backfill);
	}
	foreach_ptr (UsedColumn, each, used.columns)
		if (!each->assigned)
			note_read(deploy, state, each, &backfill);
	foreach_ptr (RangeVar, name, used.tables)
	{
		const Table *table = find_table(deploy->model, name);

		if (table != (Table *) change->object)
			remember(&state->read, deploy, table, SOME_COLUMNS, &backfill);
	}
}

/* Does the change fill a table, by UPDATE, INSERT or CREATE TABLE AS? */
static bool
is_backfill(const Deploy *deploy, const Change *change)
{
	if (change->object->kind != OBJECT_TABLE)
		return false;

	/* A contract file that fills a new table is only saving a copy. */
	if (deploy->migration->script.phase == PHASE_CONTRACT &&
		object_is_new(deploy->model, change->object))
		return false;
	return change->kind == CHANGE_UPDATE || change->kind == CHANGE_INSERT ||
		   (change->kind == CHANGE_CREATE &&
			((Table *) change->object)->held_rows);
}

/* Name a backfill's line, for a message. */
static const char *
describe_place(const Deploy *deploy, const Backfill *backfill)
{
	return describe_line(deploy, &backfill->migration->script, backfill->line);
}

/* Return the Backfill that has read a table or a column, or NULL. */
static const Backfill *
reader_of(const MixedState *state, const Object *object)
{
	const Backfill *backfill;

	if (object->kind != OBJECT_COLUMN)
		return memo_find(state->read, object, SOME_COLUMNS);
	backfill = memo_find(state->read, object->owner, object->name);
	return backfill ? backfill
					: memo_find(state->read, object->owner, ALL_COLUMNS);
}

/* Report the drop of a table or column that a backfill of this deploy read. */
static void
check_drop(Deploy *deploy, const MixedState *state, Object *object)
{
	const Backfill *backfill = reader_of(state, object);
	const char *target;
	Fix fix;

	if (backfill == NULL || !old_code_uses(deploy->model, object))
		return;

	target = object_sql_name(backfill->table);
	if (backfill->column != NULL)
		target = psprintf("%s.%s", target, quote_identifier(backfill->column));

	fix = fix_begin();
	fix_comment(
		&fix,
		"Leave the drop out.  Write to both until all running code reads %s.  Then, in a later deploy:",
		target);
	recipe_drop(&fix, list_make1(object));
	report(
		deploy, current_site(deploy), RULE_MIXED_PHASES, fix.text.data,
		"This drops %s in the deploy that fills %s from it, at %s. Old and new code never both have what they need, and the copy cannot be checked before its source is gone.",
		object_describe(object), target, describe_place(deploy, backfill))
		->cause = backfill->line;
}

/*
 * Does a constraint from an earlier deploy already forbid nulls in the column?
 */
static bool
already_required(const Model *model, const Column *column)
{
	foreach_object (TableConstraint, constraint, column->object.users,
					OBJECT_TABCONSTRAINT)
		if (!object_is_new(model, &constraint->object) &&
			constraint_forbids_null(constraint, column))
			return true;
	return false;
}

/*
 * Report that nulls are forbidden too early.  "reliance" follows "the deploy
 * that" in the message.
 */
static Finding *
report_required(Deploy *deploy, const Column *column, const char *reliance)
{
	return report(
		deploy, current_site(deploy), RULE_MIXED_PHASES,
		recipe_require("Allow nulls in this deploy.", column, deploy->step),
		"This forbids nulls in %s in the deploy that %s. Old code is still running, and its writes that leave the column null fail.",
		object_describe(&column->object), reliance);
}

/* Report a column made NOT NULL in the deploy that adds or fills it. */
static void
check_required(Deploy *deploy, MixedState *state, const Column *column)
{
	const Object *object = &column->object;
	const Backfill *backfill =
		memo_find(state->filled, object->owner, object->name);

	if (!is_live_column(deploy->model, object))
		return;

	if (object_is_new(deploy->model, object))
	{
		Requirement *requirement;

		if (column_fills_itself(column))
			return;
		requirement = arena_alloc(&deploy->arena, sizeof(Requirement));
		*requirement =
			(Requirement){column, report_required(deploy, column, "adds it")};
		state->requirements =
			memo_append(deploy, state->requirements, requirement);
	}
	else if (backfill != NULL && !already_required(deploy->model, column))
		report_required(
			deploy, column,
			psprintf("fills it, at %s", describe_place(deploy, backfill)));
}

/* Record a step's backfills, and check its drops and NOT NULLs against them. */
static void
mixed_step(Deploy *deploy, const Step *step, void *arg)
{
	MixedState *state = arg;

	foreach_ptr (const Change, change, step->changes)
	{
		List *required = columns_required_by(change, true);

		if (change->kind == CHANGE_DROP)
			check_drop(deploy, state, change->object);
		else if (is_backfill(deploy, change))
			note_backfill(deploy, state, step, change);
		else if (change->kind != CHANGE_VALIDATE)
			foreach_object (Column, column, required, OBJECT_COLUMN)
				check_required(deploy, state, column);
	}
}

/* Withdraw findings on new columns that were dropped or now fill themselves. */
static void
mixed_end_deploy(Deploy *deploy, void *arg)
{
	foreach_ptr (const Requirement, requirement,
				 ((MixedState *) arg)->requirements)
		requirement->finding->withdrawn =
			requirement->column->object.dropped ||
			column_fills_itself(requirement->column);
}

const Detector mixed_phases_detector = {
	.state_size = sizeof(MixedState),
	.step = mixed_step,
	.end_deploy = mixed_end_deploy,
};
