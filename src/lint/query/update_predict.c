/*
 * update_predict.c
 *		Predicting the values in an updated row, as far as constants determine
 *		them.
 *
 * We evaluate expressions ourselves, since the executor could run a user's
 * function.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/model/term.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"
#include "lint/report/strings.h"

/* Nested calls of replace() could otherwise grow a text without bound. */
#define LONGEST_PREDICTION 4096

typedef enum Truth
{
	TRUTH_UNKNOWN,
	TRUTH_NULL,
	TRUTH_FALSE,
	TRUTH_TRUE
} Truth;

static Truth
truth_of(bool value)
{
	return value ? TRUTH_TRUE : TRUTH_FALSE;
}

/* Return an operand's constant value after the update, or NULL if unknown. */
static Node *
constant_after(const Update *update, Node *operand)
{
	Node *value = update_value(update, update_column(update, operand));

	check_stack_depth();
	operand = clause_bare(value ? value : operand);
	if (clause_is_null(operand) || constant_text(operand))
		return operand;
	if (value || operand == NULL || !IsA(operand, CoalesceExpr))
		return NULL;

	foreach_ptr (Node, child, ((CoalesceExpr *) operand)->args)
	{
		value = constant_after(update, child);
		if (!clause_is_null(value))
			break;
	}
	return value;
}

/* Compare two constants.  A NULL pointer is an unknown value. */
static Truth
compare(const char *op, Node *left, Node *right)
{
	double difference = clause_number(left) - clause_number(right);

	if (clause_is_null(left) || clause_is_null(right))
		return TRUTH_NULL;
	if (left == NULL || right == NULL)
		return TRUTH_UNKNOWN;
	if (word_among(op, "= <>"))
		return truth_of(
			constants_equal(constant_text(left), constant_text(right)) ==
			(op[0] == '='));
	if (!word_among(op, "< <= > >=") || isnan(difference))
		return TRUTH_UNKNOWN;
	if (difference == 0)
		return truth_of(op[1] == '=');
	return truth_of((difference < 0) == (op[0] == '<'));
}

/* Evaluate IN, for which "op" is "=", or NOT IN, for which it is "<>". */
static Truth
compare_with_list(const Update *update, const char *op, Node *left, List *list)
{
	Truth truth = truth_of(op[0] != '=');

	foreach_ptr (Node, operand, list)
	{
		Truth one = compare(op, left, constant_after(update, operand));

		if (one == truth_of(op[0] == '='))
			return one;
		truth = Min(truth, one);
	}
	return truth;
}

/* Evaluate a comparison, IN or IS DISTINCT FROM on the updated row. */
static Truth
operator_truth(const Update *update, A_Expr *test)
{
	const char *op = clause_operator((Node *) test);
	Node *left = constant_after(update, test->lexpr);
	Node *right = constant_after(update, test->rexpr);
	bool same;

	if (test->kind == AEXPR_IN)
		return compare_with_list(update, op, left, (List *) test->rexpr);
	if (test->kind != AEXPR_DISTINCT && test->kind != AEXPR_NOT_DISTINCT)
		return compare(op, left, test->kind == AEXPR_OP ? right : NULL);

	if (left == NULL || right == NULL)
		return TRUTH_UNKNOWN;
	same = (clause_is_null(left) && clause_is_null(right)) ||
		   compare("=", left, right) == TRUTH_TRUE;
	return truth_of(same == (test->kind == AEXPR_NOT_DISTINCT));
}

/* Evaluate IS TRUE, IS NOT FALSE and the like. */
static Truth
boolean_test_truth(BoolTestType type, Truth operand)
{
	Truth named = TRUTH_NULL;

	if (operand == TRUTH_UNKNOWN)
		return TRUTH_UNKNOWN;
	if (type == IS_TRUE || type == IS_NOT_TRUE)
		named = TRUTH_TRUE;
	else if (type == IS_FALSE || type == IS_NOT_FALSE)
		named = TRUTH_FALSE;
	return truth_of(
		(operand == named) ==
		(type == IS_TRUE || type == IS_FALSE || type == IS_UNKNOWN));
}

/* Evaluate a test on the updated row, as far as constants decide it. */
static Truth
truth_after(const Update *update, Node *test)
{
	NullTest *null_test = (NullTest *) test;
	BooleanTest *boolean_test = (BooleanTest *) test;
	Node *value;
	bool boolean;

	check_stack_depth();
	if (IsA(test, A_Expr))
		return operator_truth(update, (A_Expr *) test);
	if (IsA(test, BooleanTest))
		return boolean_test_truth(
			boolean_test->booltesttype,
			truth_after(update, (Node *) boolean_test->arg));

	value = constant_after(update, IsA(test, NullTest) ? (Node *) null_test->arg
													   : test);
	if (value == NULL)
		return TRUTH_UNKNOWN;
	if (IsA(test, NullTest))
		return truth_of(clause_is_null(value) ==
						(null_test->nulltesttype == IS_NULL));
	if (clause_is_null(value))
		return TRUTH_NULL;
	return parse_bool(constant_text(value), &boolean) ? truth_of(boolean)
													  : TRUTH_UNKNOWN;
}

/*
 * Do the constants that an update assigns decide a test?  If so, set *fails to
 * whether the test, or its negation, rejects an updated row.
 */
bool
predict_failure(const Update *update, Node *test, bool negated, bool *fails)
{
	Truth truth = truth_after(update, test);

	*fails = truth != truth_of(!negated);
	return truth != TRUTH_UNKNOWN;
}

/*
 * Compute a column's new number from its old one.  Returns NaN unless the
 * assignment is plain arithmetic.
 */
double
predict_number(const Update *update, const Assignment *assignment, double old)
{
	A_Expr *sum = (A_Expr *) clause_uncoalesced(assignment->value);
	const char *op = clause_operator((Node *) sum);
	double left = 0;
	double right;

	check_stack_depth();
	if (update_is_column(update, (Node *) sum, assignment->column))
		return old;
	if (!word_among(op, "+ - * /"))
		return clause_number(assignment->value);

	if (sum->lexpr)
		left = predict_number(
			update, &(Assignment){assignment->column, sum->lexpr}, old);
	right = predict_number(update,
						   &(Assignment){assignment->column, sum->rexpr}, old);
	if (op[0] == '+' || op[0] == '-')
		return op[0] == '+' ? left + right : left - right;
	if (op[0] == '*')
		return left * right;
	return right == 0 ? NAN : left / right;
}

/* Evaluate replace() on a List of C strings.  NULL unless there are three. */
static const char *
replaced(List *arguments)
{
	if (arguments == NIL || list_length(arguments) != 3)
		return NULL;
	return TextDatumGetCString(DirectFunctionCall3Coll(
		replace_text, C_COLLATION_OID, CStringGetTextDatum(linitial(arguments)),
		CStringGetTextDatum(lsecond(arguments)),
		CStringGetTextDatum(lthird(arguments))));
}

/*
 * Compute a column's new text from its old.  Returns NULL unless the assignment
 * uses only concatenation and replace().
 */
const char *
predict_text(const Update *update, const Assignment *assignment,
			 const char *old)
{
	Node *value = clause_uncoalesced(assignment->value);
	List *operands;
	List *texts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (update_is_column(update, value, assignment->column))
		return old;
	if (word_among(clause_operator(value), "||"))
		operands =
			list_make2(((A_Expr *) value)->lexpr, ((A_Expr *) value)->rexpr);
	else if (word_among(clause_function(value), "concat replace"))
		operands = ((FuncCall *) value)->args;
	else
		return constant_text(value);

	foreach (cell, operands)
	{
		const char *text = predict_text(
			update, &(Assignment){assignment->column, lfirst(cell)}, old);

		if (text == NULL || strlen(text) > LONGEST_PREDICTION)
			return NULL;
		texts = lappend(texts, unconstify(char *, text));
	}
	return word_among(clause_function(value), "replace")
			   ? replaced(texts)
			   : join_strings(texts, "");
}
