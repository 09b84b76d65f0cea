/*
 * update_filter.c
 *		Whether an update still matches the rows that it has changed.
 *
 * A test that reads no assigned column surely does.  Often the constants decide
 * a test that reads one, as in "SET done = true WHERE NOT done".  We also work
 * out ranges, lists, LIKE patterns and array membership on a plain column.  For
 * any other test, the answer is PERHAPS.  SURELY means that some row can match
 * again, and NEVER that none can.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "lint/model/term.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"

/* In a sample string, stands for the text that "%" matches */
#define ANY_TEXT "\x01"

/* A comparison with the column on the left, and any negation applied to "op" */
typedef struct Comparison
{
	A_Expr_Kind kind;
	const char *op;
	Node *subject;
	Node *other;
} Comparison;

typedef struct Bounds
{
	double low;
	double high;
} Bounds;

static const struct
{
	const char *op;
	const char *negator;
	const char *commutator;
} operators[] = {
	{"=", "<>", "="},
	{"<>", "=", "<>"},
	{"<", ">=", ">"},
	{">", "<=", "<"},
	{"<=", ">", ">="},
	{">=", "<", "<="},
	{"~~", "!~~"},
	{"!~~", "~~"},
	{"~~*", "!~~*"},
	{"!~~*", "~~*"},
	{"BETWEEN", "NOT BETWEEN"},
	{"NOT BETWEEN", "BETWEEN"},
};

/* Normalize a test.  "op" is NULL for an operator that the table lacks. */
static Comparison
as_comparison(const Update *update, const char *column, A_Expr *test,
			  bool negated)
{
	bool commuted = !update_reads(update, test->lexpr, column);
	bool quantified = test->kind == AEXPR_OP_ANY || test->kind == AEXPR_OP_ALL;
	const char *op = clause_operator((Node *) test);
	Comparison result = {test->kind, NULL, commuted ? test->rexpr : test->lexpr,
						 commuted ? test->lexpr : test->rexpr};

	negated ^= test->kind == AEXPR_DISTINCT;
	for (size_t i = 0; i < lengthof(operators) && !quantified; i++)
	{
		const char *written =
			commuted ? operators[i].commutator : operators[i].op;

		if (written && strcmp(written, op) == 0)
			result.op = negated ? operators[i].negator : operators[i].op;
	}
	return result;
}

/* Is the subject a column of the row, perhaps under casts or COALESCE? */
static bool
is_plain_column(const Update *update, Node *subject)
{
	return update_column(update, clause_uncoalesced(subject)) != NULL;
}

static Certainty
surely_if(bool matches)
{
	return matches ? SURELY : NEVER;
}

/* Narrow a column's bounds to the values that satisfy a condition. */
static void
narrow(const Update *update, const char *column, Node *condition, bool negated,
	   Bounds *bounds)
{
	Comparison test;
	double limit;
	double gap;

	if (!IsA(condition, A_Expr) || !update_reads(update, condition, column))
		return;
	test = as_comparison(update, column, (A_Expr *) condition, negated);
	if (!is_plain_column(update, test.subject))
		return;

	/* A limit that is not a number is NaN, which fmin() and fmax() ignore. */
	limit = clause_number(test.other);
	gap = word_among(test.op, "< >") ? 1e-9 * fmax(1, fabs(limit)) : 0;
	if (word_among(test.op, "< <="))
		bounds->high = fmin(bounds->high, limit - gap);
	else if (word_among(test.op, "> >="))
		bounds->low = fmax(bounds->low, limit + gap);
	else if (word_among(test.op, "BETWEEN"))
	{
		List *ends = (List *) test.other;

		bounds->low = fmax(bounds->low, clause_number(linitial(ends)));
		bounds->high = fmin(bounds->high, clause_number(lsecond(ends)));
	}
}

/*
 * Does the update move every matching value out of the tested range, as in "SET
 * n = -n WHERE n < 0"?
 */
static bool
leaves_range(const Update *update, const Assignment *assignment, List *tests,
			 bool negated)
{
	Bounds bounds = {-INFINITY, INFINITY};
	double first;
	double last;

	foreach_ptr (Node, condition, tests)
		narrow(update, assignment->column, condition, negated, &bounds);

	first = predict_number(update, assignment, bounds.low);
	last = predict_number(update, assignment, bounds.high);
	return (first < bounds.low && last < bounds.low) ||
		   (first > bounds.high && last > bounds.high);
}

/*
 * Judge a test such as "n > 0", given that leaves_range() does not hold.  If we
 * cannot compute the new value, it may still be moved away from the limit, as
 * in "SET due = due + interval '1 day' WHERE due > now()".
 */
static Certainty
range_matches_again(const Update *update, const Assignment *assignment,
					Comparison test)
{
	A_Expr *shift = (A_Expr *) clause_bare(assignment->value);
	bool is_between = IsA(test.other, List);

	/* The sum is NaN unless all the limits are numbers. */
	double limit = is_between ? clause_number(linitial((List *) test.other)) +
									clause_number(llast((List *) test.other))
							  : clause_number(test.other);

	if (!isnan(limit) && !isnan(predict_number(update, assignment, limit)))
		return SURELY;
	if (!is_between &&
		word_among(clause_operator((Node *) shift),
				   test.op[0] == '>' ? "+" : "-") &&
		update_is_column(update, shift->lexpr, assignment->column) &&
		constant_text(shift->rexpr) &&
		!strchr(constant_text(shift->rexpr), '-'))
		return SURELY;
	return PERHAPS;
}

/*
 * Judge "column = value" or "column IN (values)".  A row matches again if the
 * update moves one of the values to another, as "n + 1" does with (1, 2).
 */
static Certainty
equality_matches_again(const Update *update, const Assignment *assignment,
					   List *values)
{
	List *moves = assignment_moves(update, assignment);

	/* A function of the one matching value either leaves it or settles. */
	if (list_length(values) == 1 && constant_text(linitial(values)) &&
		update_reads(update, assignment->value, assignment->column))
		return NEVER;
	if (list_member(values, assignment->value))
		return SURELY;

	foreach_ptr (Node, node, values)
	{
		double old = clause_number(node);
		double new = predict_number(update, assignment, old);

		if (!isnan(old) && !isnan(new))
			moves = moves_add(moves, psprintf("%.17g", old),
							  psprintf("%.17g", new));
	}
	return moves == NIL ? PERHAPS : surely_if(moves_chain(moves) != NULL);
}

/* Evaluate LIKE, or ILIKE if "any_case" is set. */
static bool
matches_like(const char *text, const char *pattern, bool any_case)
{
	if (any_case)
	{
		text = asc_tolower(text, strlen(text));
		pattern = asc_tolower(pattern, strlen(pattern));
	}
	return DatumGetBool(DirectFunctionCall2Coll(textlike, C_COLLATION_OID,
												CStringGetTextDatum(text),
												CStringGetTextDatum(pattern)));
}

/*
 * Make a sample string that passes the LIKE or NOT LIKE test, and that the
 * update would change.
 */
static const char *
like_sample(const Assignment *assignment, const char *pattern, bool wanted)
{
	FuncCall *call = (FuncCall *) clause_bare(assignment->value);
	char *sample = palloc0(strlen(pattern) + 1);

	if (!wanted && word_among(clause_function((Node *) call), "replace") &&
		list_length(call->args) == 3 && constant_text(lsecond(call->args)))
		return constant_text(lsecond(call->args));
	if (!wanted)
		return ANY_TEXT;

	for (char *out = sample; *pattern; pattern++)
		if (*pattern == '\\')
			*out++ = *++pattern;
		else
			*out++ = *pattern == '%' ? ANY_TEXT[0] : *pattern;
	return sample;
}

/*
 * Judge a LIKE test by applying the update to a sample, and testing the result.
 */
static Certainty
like_matches_again(const Update *update, const Assignment *assignment,
				   Comparison test)
{
	const char *pattern = constant_text(test.other);
	bool wanted = test.op[0] != '!';
	const char *after;

	/* A final backslash could make textlike() raise an error. */
	if (pattern == NULL || pattern[0] == '\0' ||
		pattern[strlen(pattern) - 1] == '\\')
		return PERHAPS;

	after = predict_text(update, assignment,
						 like_sample(assignment, pattern, wanted));
	if (after == NULL)
		return PERHAPS;
	return surely_if(matches_like(after, pattern, strchr(test.op, '*')) ==
					 wanted);
}

/* Return the text of a constant, or of the only element of an array. */
static const char *
element_text(Node *node)
{
	A_ArrayExpr *array = (A_ArrayExpr *) clause_bare(node);
	const char *text = constant_text(node);

	if (array && IsA(array, A_ArrayExpr) && list_length(array->elements) == 1)
		return constant_text(linitial(array->elements));
	if (text && text[0] == '{' && text[strlen(text) - 1] == '}')
		return pnstrdup(text + 1, strlen(text) - 2);
	return text;
}

/* Does the update append the element that "= ANY" or "@>" looks for? */
static bool
appends_sought(const Update *update, const Assignment *assignment, A_Expr *test)
{
	bool is_any = test->kind == AEXPR_OP_ANY;
	const char *sought = element_text(is_any ? test->lexpr : test->rexpr);

	if (sought == NULL ||
		!word_among(clause_operator((Node *) test), is_any ? "=" : "@>") ||
		!is_plain_column(update, is_any ? test->rexpr : test->lexpr))
		return false;
	foreach_ptr (Node, operand, clause_concatenated(assignment->value))
		if (element_text(operand) && strcmp(element_text(operand), sought) == 0)
			return true;
	return false;
}

/* Does the update exchange the two columns that a test compares? */
static bool
exchanges(const Update *update, Comparison test)
{
	const char *left = update_column(update, test.subject);
	const char *right = update_column(update, test.other);

	return left && right &&
		   update_is_column(update, update_value(update, left), right) &&
		   update_is_column(update, update_value(update, right), left);
}

/* Judge a test that applies an operator to an assigned column. */
static Certainty
operation_matches_again(const Update *update, const Assignment *assignment,
						A_Expr *operation, bool negated)
{
	Comparison test =
		as_comparison(update, assignment->column, operation, negated);

	if (appends_sought(update, assignment, operation))
		return surely_if(!negated);
	if (word_among(test.op, "< >") && exchanges(update, test))
		return NEVER;
	if (test.op == NULL || test.other == NULL ||
		!is_plain_column(update, test.subject) ||
		update_reads_assigned(update, test.other))
		return PERHAPS;

	if (strchr(test.op, '~'))
		return like_matches_again(update, assignment, test);
	if (word_among(test.op, "="))
		return equality_matches_again(update, assignment,
									  test.kind == AEXPR_IN
										  ? (List *) test.other
										  : list_make1(test.other));
	if (!word_among(test.op, "<>"))
		return range_matches_again(update, assignment, test);
	if (equal(clause_bare(test.other), clause_bare(assignment->value)))
		return NEVER;
	return update_reads(update, assignment->value, assignment->column)
			   ? SURELY
			   : PERHAPS;
}

/* Judge one test that reads an assigned column, and is not AND, OR or NOT. */
static Certainty
test_matches_again(const Update *update, const Assignment *assignment,
				   Node *test, bool negated)
{
	NullTest *null_test = (NullTest *) test;

	if (leaves_range(update, assignment, list_make1(test), negated))
		return NEVER;
	if (IsA(test, A_Expr))
		return operation_matches_again(update, assignment, (A_Expr *) test,
									   negated);
	if (IsA(test, NullTest) && is_plain_column(update, (Node *) null_test->arg))
		return surely_if((null_test->nulltesttype == IS_NULL) == negated);

	/* A boolean column as a test is like "column = true". */
	if (is_plain_column(update, test) &&
		update_reads(update, assignment->value, assignment->column))
		return NEVER;
	return PERHAPS;
}

/* Judge an AND, an OR or a NOT. */
static Certainty
junction_matches_again(const Update *update, BoolExpr *junction, bool negated)
{
	bool needs_all = (junction->boolop == AND_EXPR) != negated;
	Certainty again = surely_if(needs_all);

	if (junction->boolop == NOT_EXPR)
		return filter_matches_again(update, linitial(junction->args), !negated);

	foreach_ptr (Assignment, assignment, update->assignments)
		if (needs_all &&
			leaves_range(update, assignment, junction->args, negated))
			return NEVER;
	foreach_ptr (Node, condition, junction->args)
	{
		Certainty part = filter_matches_again(update, condition, negated);

		again = needs_all ? both(again, part) : either(again, part);
	}
	return again;
}

/* Does a condition, or its negation, accept a row once the row is updated? */
Certainty
filter_matches_again(const Update *update, Node *condition, bool negated)
{
	Certainty again = SURELY;
	bool fails;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (condition == NULL)
		return SURELY;
	if (IsA(condition, BoolExpr))
		return junction_matches_again(update, (BoolExpr *) condition, negated);
	if (predict_failure(update, condition, negated, &fails))
		return surely_if(!fails);

	foreach_ptr (Assignment, assignment, update->assignments)
		if (update_reads(update, condition, assignment->column))
			again = both(again, test_matches_again(update, assignment,
												   condition, negated));
	return again;
}

/*
 * Judge a query's WHERE clause for each time that its FROM list has the updated
 * table.  A batched update usually has its test in the subquery that picks the
 * rows.  If the query's "output" reads an assigned column, an outer query may
 * test that.
 */
static Certainty
query_matches_again(const Update *update, List *from, Node *where, List *output)
{
	Certainty again = SURELY;

	foreach_ptr (RangeVar, range, clause_collect((Node *) from, T_RangeVar))
	{
		Update inner = *update;

		if (strcmp(range->relname, update->table->object.name) != 0)
			continue;
		inner.alias = range_alias(range);
		again = both(again, filter_matches_again(&inner, where, false));
		if (update_reads_assigned(&inner, (Node *) output))
			again = both(again, PERHAPS);
	}
	return again;
}

/*
 * Will a CTE return none of the same rows in a second run?  A DELETE has
 * removed them, and an INSERT returns only new rows unless it has DO UPDATE.
 */
static bool
gives_rows_once(Node *query)
{
	OnConflictClause *conflict;

	if (!IsA(query, InsertStmt))
		return IsA(query, DeleteStmt);
	conflict = ((InsertStmt *) query)->onConflictClause;
	return conflict == NULL || conflict->action == ONCONFLICT_NOTHING;
}

/* Does a second run of an update pick a row that the first run changed? */
Certainty
update_matches_again(const Update *update)
{
	List *inputs = dml_inputs(
		(Node *) list_make2(update->where, update->sources), update->ctes);
	Certainty again = filter_matches_again(update, update->where, false);

	/* In a join of the table with itself, the tested row may be another. */
	if (query_matches_again(update, update->sources, update->where, NIL) !=
		SURELY)
		again = both(again, PERHAPS);

	foreach_ptr (Node, query, inputs)
		if (gives_rows_once(query))
			return NEVER;
	foreach_ptr (SelectStmt, select,
				 clause_collect((Node *) inputs, T_SelectStmt))
		again = both(again,
					 query_matches_again(
						 update, select->fromClause, select->whereClause,
						 list_make2(select->targetList, select->havingClause)));
	return again;
}
