/*
 * update_filter.c
 *		Whether an update stops matching the rows that it has changed.
 *
 * That needs a test of a column which the update sets.  Often the constants
 * decide it, as in "SET done = true WHERE NOT done".  Where they do not, we use
 * heuristics: a test that looks like "not done yet" is accepted, and one that
 * merely selects rows is not.  Each function named ..._stops() applies that to
 * one kind of test.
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
	{"~", "!~"},
	{"!~", "~"},
	{"~*", "!~*"},
	{"!~*", "~*"},
	{"BETWEEN", "NOT BETWEEN"},
	{"NOT BETWEEN", "BETWEEN"},
};

/*
 * Normalize a test to a Comparison.  An operator that is not in the table above
 * becomes "has", or "lacks" if negated.
 */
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
	for (size_t i = 0; i < lengthof(operators); i++)
		if (commuted && operators[i].commutator &&
			strcmp(operators[i].commutator, op) == 0)
			result.op = negated ? operators[i].negator : operators[i].op;
		else if (!commuted && strcmp(operators[i].op, op) == 0)
			result.op = negated ? operators[i].negator : op;

	if (quantified && commuted)
		result.op = word_among(result.op, "<>") ? "lacks" : "has";
	else if (result.op == NULL)
		result.op = negated ? "lacks" : "has";
	return result;
}

static bool
is_plain_column(const Update *update, Node *subject)
{
	subject = clause_bare(subject);
	if (subject && IsA(subject, CoalesceExpr))
		subject = linitial(((CoalesceExpr *) subject)->args);
	return update_column(update, subject) != NULL;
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
 * Does the update move every listed value out of the list, as in "SET n = n +
 * 10 WHERE n IN (1, 2)"?
 */
static bool
leaves_list(const Update *update, const Assignment *assignment, List *values)
{
	List *moves = assignment_moves(update, assignment);

	foreach_ptr (Node, node, values)
	{
		double old = clause_number(node);
		double new = predict_number(update, assignment, old);

		if (!isnan(old) && !isnan(new))
			moves = moves_add(moves, psprintf("%.17g", old),
							  psprintf("%.17g", new));
	}
	return moves_chain(moves) == NULL;
}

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
static bool
like_stops(const Update *update, const Assignment *assignment, Comparison test)
{
	const char *pattern = constant_text(test.other);
	bool wanted = test.op[0] != '!';
	const char *after;

	/* A final backslash could make textlike() raise an error. */
	if (pattern == NULL || pattern[0] == '\0' ||
		pattern[strlen(pattern) - 1] == '\\')
		return !wanted;

	after = predict_text(update, assignment,
						 like_sample(assignment, pattern, wanted));
	if (after == NULL || !is_plain_column(update, test.subject))
		return !wanted || !word_among(clause_operator(assignment->value), "||");
	return matches_like(after, pattern, strchr(test.op, '*')) != wanted;
}

/* Might the expression remove something from the old value? */
static bool
may_remove(Node *value)
{
	foreach_ptr (Node, node, clause_collect(value, T_A_Expr))
		if (word_among(clause_operator(node), "- #- -> ->> #> #>>"))
			return !word_among(clause_function(value), "jsonb_set");
	return clause_function(value) &&
		   !word_among(clause_function(value),
					   "array_append array_prepend array_cat concat jsonb_set");
}

static bool
regex_stops(const Assignment *assignment, const char *pattern)
{
	return may_remove(assignment->value) ||
		   (pattern && (pattern[0] == '^' || strchr(pattern, '$')));
}

/* Judge a test of something computed from the column, such as its length. */
static bool
property_stops(Comparison test)
{
	const char *constant = constant_text(test.other);

	if (word_among(test.op, "<>"))
		return constant == NULL || (constant[0] && strcmp(constant, "0") != 0);
	if (word_among(test.op, "< <="))
		return clause_function(test.subject) != NULL;
	return word_among(test.op, "=");
}

static bool
comparison_stops(const Update *update, const Assignment *assignment,
				 Comparison test)
{
	bool fresh = !update_reads(update, assignment->value, assignment->column);

	if (word_among(test.op, "~~ !~~ ~~* !~~*"))
		return like_stops(update, assignment, test);
	if (word_among(test.op, "!~ !~* lacks"))
		return true;
	if (word_among(test.op, "~ ~*"))
		return fresh || regex_stops(assignment, constant_text(test.other));
	if (word_among(test.op, "has"))
		return fresh || may_remove(assignment->value);
	if (!is_plain_column(update, test.subject))
		return property_stops(test);

	if (word_among(test.op, "<>"))
		return equal(clause_bare(test.other), clause_bare(assignment->value));
	if (word_among(test.op, "=") && test.kind == AEXPR_IN)
		return leaves_list(update, assignment, (List *) test.other);
	if (word_among(test.op, "="))
		return !equal(clause_bare(test.other),
					  clause_bare(assignment->value)) &&
			   moves_chain(assignment_moves(update, assignment)) == NULL;

	/* A column set to the current time still passes a ">" test. */
	return fresh && !(word_among(test.op, "> >=") &&
					  clause_reads_clock(assignment->value));
}

static bool
test_stops(const Update *update, const Assignment *assignment, Node *test,
		   bool negated)
{
	NullTest *null_test = (NullTest *) test;

	switch (nodeTag(test))
	{
		case T_A_Expr:
			return comparison_stops(update, assignment,
									as_comparison(update, assignment->column,
												  (A_Expr *) test, negated));
		case T_NullTest:
			return (null_test->nulltesttype == IS_NULL) != negated ||
				   (!is_plain_column(update, (Node *) null_test->arg) &&
					may_remove(assignment->value));
		case T_SubLink:
			return negated;
		case T_FuncCall:
			return negated || may_remove(assignment->value);
		default:
			return true;
	}
}

static bool
junction_stops(const Update *update, BoolExpr *junction, bool negated)
{
	bool one_is_enough = (junction->boolop == AND_EXPR) != negated;

	if (junction->boolop == NOT_EXPR)
		return filter_stops_matching(update, linitial(junction->args),
									 !negated);

	foreach_ptr (Node, condition, junction->args)
		if (filter_stops_matching(update, condition, negated) == one_is_enough)
			return one_is_enough;

	foreach_ptr (Assignment, assignment, update->assignments)
		if (one_is_enough &&
			leaves_range(update, assignment, junction->args, negated))
			return true;
	return !one_is_enough;
}

/* Does a condition, or its negation, reject the rows once they are updated? */
bool
filter_stops_matching(const Update *update, Node *condition, bool negated)
{
	bool fails;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (condition == NULL)
		return false;
	if (IsA(condition, BoolExpr))
		return junction_stops(update, (BoolExpr *) condition, negated);
	if (predict_failure(update, condition, negated, &fails))
		return fails;

	foreach_ptr (Assignment, assignment, update->assignments)
		if (update_reads(update, condition, assignment->column) &&
			(leaves_range(update, assignment, list_make1(condition), negated) ||
			 test_stops(update, assignment, condition, negated)))
			return true;
	return false;
}

/*
 * Does a subquery on the same table stop matching?  A batched update usually
 * has its test in the subquery that picks the rows.
 */
static bool
subquery_stops(const Update *update, SelectStmt *select)
{
	foreach_ptr (RangeVar, range,
				 clause_collect((Node *) select->fromClause, T_RangeVar))
	{
		Update inner = *update;

		inner.alias = range_alias(range);
		if (strcmp(range->relname, update->table->object.name) == 0 &&
			filter_stops_matching(&inner, select->whereClause, false))
			return true;
	}
	return false;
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

bool
update_stops_matching(const Update *update)
{
	List *inputs = dml_inputs(
		(Node *) list_make2(update->where, update->sources), update->ctes);

	if (filter_stops_matching(update, update->where, false))
		return true;
	foreach_ptr (Node, query, inputs)
		if (gives_rows_once(query))
			return true;
	foreach_ptr (SelectStmt, select,
				 clause_collect((Node *) inputs, T_SelectStmt))
		if (subquery_stops(update, select))
			return true;
	return false;
}
