/*
 * swapped_mapping.c
 *		swapped-mapping: stored values that exchange their meanings.
 *
 * One run is enough to do harm, since old code still reads each value with its
 * old meaning.  So we report an exchange even if it is safe from a second run.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/model/describe.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

/* Longest cycle that we look for among separate updates */
#define LONGEST_CYCLE 64

#define FIX_VALUES                                                             \
	"-- Move the rows to values that no version of the code has used, once\n"  \
	"-- the code that is running reads both the old and the new ones."
#define FIX_LABELS                                                              \
	"-- Add labels that no version of the code has used, with ALTER TYPE ...\n" \
	"-- ADD VALUE, and move the rows to them in a later deploy."

/* What a deploy has done with one value of a column, or label of an enum */
typedef struct Meaning
{
	const char *holds; /* original value of the rows that now have this */
	const char *went;  /* present value of the rows that first had this */
	Site *vacated;	   /* the statement that first moved those rows */
} Meaning;

typedef struct Swaps
{
	Memo *columns;	/* gives each table and column name a unique address */
	Memo *meanings; /* keyed by that address or an enum, and the value */
} Swaps;

/*
 * Find or make the record of one value of a column or an enum, which is
 * "level".
 */
static Meaning *
meaning_of(Deploy *deploy, Swaps *swaps, const void *level, const char *value)
{
	return memo_enter(&swaps->meanings, deploy->context, level, value,
					  sizeof(Meaning));
}

/*
 * Record a Move, and return the original value of the rows that it moves.
 * "level" identifies the column or the enum.
 */
static const char *
follow_move(Deploy *deploy, Swaps *swaps, const void *level, Move move)
{
	Meaning *from = meaning_of(deploy, swaps, level, move.from);
	const char *origin = from->holds;
	Meaning *original;

	if (origin == NULL)
		origin = arena_string(&deploy->arena, move.from);
	from->holds = NULL;
	meaning_of(deploy, swaps, level, move.to)->holds = origin;

	original = meaning_of(deploy, swaps, level, origin);
	original->went = arena_string(&deploy->arena, move.to);
	if (original->vacated == NULL)
		original->vacated = current_site(deploy);
	return origin;
}

/* Do the moves so far lead from "origin", through other values, back to it? */
static bool
closes_cycle(const Swaps *swaps, const void *level, const char *origin)
{
	const char *value = origin;

	for (int length = 1; length <= LONGEST_CYCLE; length++)
	{
		Meaning *meaning = memo_find(swaps->meanings, level, value);

		if (meaning == NULL || meaning->went == NULL)
			return false;
		value = meaning->went;
		if (strcmp(value, origin) == 0)
			return length > 1;
	}
	return false;
}

static void
report_values(Deploy *deploy, const Object *table, const char *column,
			  const char *subject, Move move)
{
	report(
		deploy, current_site(deploy), RULE_SWAPPED_MAPPING, FIX_VALUES,
		"%s values of %s.%s: rows that had %s get %s, and other rows take "
		"their place. Code that is still running misreads them, and a second "
		"run exchanges them again.",
		subject, object_sql_name(table), quote_identifier(column),
		quote_literal_cstr(move.from), quote_literal_cstr(move.to));
}

/* Report an assignment that exchanges values, alone or with earlier updates. */
static void
check_values(Deploy *deploy, Swaps *swaps, const Update *update,
			 const Assignment *assignment)
{
	const Object *table = &update->table->object;
	List *moves = assignment_moves(update, assignment);
	const Move *move = moves_cycle(moves);
	const void *level;
	const char *origin;

	if (move)
		report_values(deploy, table, assignment->column, "This exchanges",
					  *move);
	if (list_length(moves) != 1)
		return;

	move = linitial(moves);
	level = memo_enter(&swaps->columns, deploy->context, table,
					   assignment->column, 1);
	origin = follow_move(deploy, swaps, level, *move);
	if (closes_cycle(swaps, level, origin))
		report_values(deploy, table, assignment->column,
					  "With the updates before it, this exchanges",
					  (Move){origin, move->to});
}

/*
 * Does the WHERE clause compare the exchanged columns?  "SET a = b, b = a WHERE
 * a > b" only corrects rows that are in the wrong order.
 */
static bool
compares_columns(const Update *update, const Move *move)
{
	foreach_ptr (Node, node, clause_conjuncts(update->where))
		if (word_among(clause_operator(node), "< <= > >=") &&
			(update_reads(update, node, move->from) ||
			 update_reads(update, node, move->to)))
			return true;
	return false;
}

/* Report an update that exchanges the contents of columns. */
static void
check_columns(Deploy *deploy, const Update *update)
{
	List *moves = NIL;
	const Move *cycle;

	foreach_ptr (Assignment, assignment, update->assignments)
	{
		Move *move = palloc(sizeof(Move));

		*move = (Move){update_column(update, assignment->value),
					   assignment->column};
		if (move->from)
			moves = lappend(moves, move);
	}

	cycle = moves_cycle(moves);
	if (cycle && !compares_columns(update, cycle))
		report(
			deploy, current_site(deploy), RULE_SWAPPED_MAPPING,
			"-- Add columns with new names, fill them, and move the code to "
			"them.",
			"This exchanges the contents of columns %s and %s of %s. Code "
			"that is still running misreads both, and a second run exchanges "
			"them again.",
			quote_identifier(cycle->to), quote_identifier(cycle->from),
			object_sql_name(&update->table->object));
}

static void
check_update(Deploy *deploy, Swaps *swaps, const Update *update)
{
	check_columns(deploy, update);
	foreach_ptr (Assignment, assignment, update->assignments)
		check_values(deploy, swaps, update, assignment);
}

/* Check ALTER COLUMN ... TYPE ... USING, as an update of every row. */
static void
check_conversion(Deploy *deploy, Swaps *swaps, const Change *change)
{
	Table *table = object_table(change->object);
	AlterTableCmd *command = (AlterTableCmd *) change->node;
	Assignment assignment = {change->object->name};

	if (table == NULL || !IsA(command, AlterTableCmd) ||
		!IsA(command->def, ColumnDef))
		return;
	assignment.value = ((ColumnDef *) command->def)->raw_default;
	if (assignment.value)
		check_update(deploy, swaps,
					 &(Update){deploy->model, table, table->object.name,
							   list_make1(&assignment)});
}

/*
 * Check for the reuse of a label that was renamed.  We report both the rename
 * and the statement that reuses the label.
 */
static void
check_label(Deploy *deploy, Swaps *swaps, const Change *change)
{
	const Object *type = change->object;
	Meaning *reused = meaning_of(deploy, swaps, type, change->label);
	const char *label = quote_literal_cstr(change->label);
	const char *origin = NULL;
	const char *message;

	if (change->kind == CHANGE_RENAME_LABEL)
		origin = follow_move(deploy, swaps, type,
							 (Move){change->old_name, change->label});
	if (reused->went == NULL || strcmp(reused->went, change->label) == 0)
		return;

	message = psprintf(
		"Label %s of %s is renamed, and then given to %s. Code "
		"that is still running reads and writes %s with its old "
		"meaning.",
		label, object_describe(type),
		origin ? psprintf("the rows that had %s", quote_literal_cstr(origin))
			   : "a new value",
		label);
	report(deploy, reused->vacated, RULE_SWAPPED_MAPPING, FIX_LABELS, "%s",
		   message);
	report(deploy, current_site(deploy), RULE_SWAPPED_MAPPING, FIX_LABELS, "%s",
		   message);
}

static bool
writes_pg_enum(const Change *change)
{
	return change_writes_rows(change) &&
		   strcmp(change->object->name, "pg_enum") == 0;
}

static void
swap_step(Deploy *deploy, const Step *step, void *state)
{
	foreach_ptr (Change, change, step->changes)
	{
		if (writes_pg_enum(change))
			report(deploy, current_site(deploy), RULE_SWAPPED_MAPPING,
				   FIX_LABELS,
				   "This writes to pg_enum directly. Rows and indexes hold the "
				   "ids of labels, and the server does not check them: they "
				   "change their meaning or order, or can no longer be read.");
		else if (object_is_new(deploy->model, change->object))
			continue;
		else if (change->kind == CHANGE_RENAME_LABEL ||
				 change->kind == CHANGE_ADD_LABEL)
			check_label(deploy, state, change);
		else if (change->kind == CHANGE_RETYPE)
			check_conversion(deploy, state, change);
		else
			foreach_ptr (Update, each,
						 step_updates(deploy->model, step, change))
				check_update(deploy, state, each);
	}
}

const Detector swapped_mapping_detector = {
	.state_size = sizeof(Swaps),
	.step = swap_step,
};
