/*
 * narrow_sequence.c
 *		narrow-sequence: a column that is wider than the sequence that fills it.
 *
 * ALTER COLUMN TYPE widens an identity column's sequence, but not a serial's.
 * Any file of the deploy may widen the sequence, so we decide when it ends.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

/*
 * A column that the deploy has widened, or has given a sequence as its default
 */
typedef struct SequenceUser
{
	const Column *column;
	Site *site;
} SequenceUser;

/* How many digits has a type's largest whole number?  Zero if it has none. */
static int
whole_digits(ColumnType type)
{
	type = type_base(type);
	switch (type.array ? InvalidOid : type.builtin)
	{
		case INT2OID:
			return 5;
		case INT4OID:
			return 10;
		case INT8OID:
			return 19;
		case NUMERICOID:
			return type.typmod < 0 ? INT_MAX
								   : numeric_whole_digits(type.typmod);
		default:
			return 0;
	}
}

/* Return a sequence in the column's default that runs out before the column. */
static const Sequence *
narrower_sequence(const Column *column)
{
	List *sequences =
		column->default_value
			? term_objects(column->default_value, OBJECT_SEQUENCE, NIL)
			: NIL;

	foreach_object (Sequence, sequence, sequences, OBJECT_SEQUENCE)
		if ((sequence->type == INT2OID || sequence->type == INT4OID) &&
			whole_digits(type_of_builtin(sequence->type, -1)) <
				whole_digits(column->type))
			return sequence;
	return NULL;
}

/* Remember each column that the step makes wider than its sequence. */
static void
narrow_sequence_step(Deploy *deploy, const Step *step, void *state)
{
	List **candidates = state;

	foreach_ptr (Change, change, step->changes)
	{
		const Column *column = (Column *) change->object;
		SequenceUser *candidate;

		if (change->object->kind != OBJECT_COLUMN ||
			!(change->kind == CHANGE_CREATE ||
			  change->kind == CHANGE_SET_DEFAULT ||
			  (change->kind == CHANGE_RETYPE &&
			   whole_digits(change->old_type) < whole_digits(column->type))) ||
			narrower_sequence(column) == NULL)
			continue;

		candidate = arena_alloc(&deploy->arena, sizeof(SequenceUser));
		*candidate = (SequenceUser){column, current_site(deploy)};
		*candidates = memo_append(deploy, *candidates, candidate);
	}
}

static void
report_narrow(Deploy *deploy, const SequenceUser *candidate,
			  const Sequence *sequence)
{
	const Column *column = candidate->column;
	Fix fix = fix_begin();

	fix_comment(&fix, "Add this to the deploy.  It reads no rows.");
	fix_sql(&fix, "ALTER SEQUENCE %s AS %s;",
			object_sql_name(&sequence->object),
			type_base(column->type).builtin == INT4OID ? "integer" : "bigint");
	report(deploy, candidate->site, RULE_NARROW_SEQUENCE, fix.text.data,
		   "The type of %s is %s, but its %s is still %s when the deploy ends. "
		   "Inserts fail once the sequence reaches %d.",
		   object_describe(&column->object), type_sql(column->type),
		   object_describe(&sequence->object), format_type_be(sequence->type),
		   sequence->type == INT2OID ? PG_INT16_MAX : PG_INT32_MAX);
}

/*
 * Report each sequence that is still too narrow, at the first of its columns.
 */
static void
narrow_sequence_end_deploy(Deploy *deploy, void *state)
{
	List *reported = NIL;

	foreach_ptr (SequenceUser, candidate, *(List **) state)
	{
		const Object *column = &candidate->column->object;
		const Sequence *sequence = narrower_sequence(candidate->column);

		if (sequence == NULL || column->dropped ||
			object_table(column)->persistence == RELPERSISTENCE_TEMP ||
			list_member_ptr(reported, sequence))
			continue;
		reported = lappend(reported, unconstify(Sequence *, sequence));
		report_narrow(deploy, candidate, sequence);
	}
}

const Detector narrow_sequence_detector = {
	.state_size = sizeof(List *),
	.step = narrow_sequence_step,
	.end_deploy = narrow_sequence_end_deploy,
};
