/*
 * update_compounds.c
 *		Whether a second run of an update changes the same values again.
 *
 * An assignment "compounds" if applying it twice differs from applying it once,
 * as "n = n + 1" does.  We are sure of that only where the statement's
 * structure proves it.  Any other computation on the column is doubtful: it
 * takes a run to tell md5(), which compounds, from lower(), which does not.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "lint/model/lookup.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"

/* A column that an update assigns */
typedef struct Target
{
	const Update *update;
	const char *column;
	char category; /* its type's TYPCATEGORY_ */
} Target;

/*
 * Arithmetic on a column, reduced to "factor * column + offset".  An operand
 * that is not a literal number makes the factor or the offset NaN.
 */
typedef struct Arithmetic
{
	double factor;
	double offset;
	bool divides;	/* an integer division would round */
	bool truncates; /* a cast drops a fraction, or the time of day */
	List *unknowns; /* the operands that are not literal numbers */
} Arithmetic;

static Certainty compounds(const Target *target, Node *value);

/* Return the TYPCATEGORY_ of a column's type, or of a domain's base type. */
static char
column_category(const Update *update, const char *name)
{
	Column *column = find_column(update->model, update->table, name);
	ColumnType type = column ? type_base(column->type) : (ColumnType){0};
	char category = type.name ? TYPCATEGORY_USER : TYPCATEGORY_UNKNOWN;

	if (OidIsValid(type.builtin))
		get_type_category_preferred(type.builtin, &category, &(bool){false});
	return type.array ? TYPCATEGORY_ARRAY : category;
}

static bool
reads_target(const Target *target, Node *node)
{
	return update_reads(target->update, node, target->column);
}

/* Is the node the target column, perhaps under casts or COALESCE? */
static bool
is_target(const Target *target, Node *node)
{
	return update_is_column(target->update, clause_uncoalesced(node),
							target->column);
}

/* Is there a cast to one of these types anywhere in an expression? */
static bool
has_cast(Node *node, const char *types)
{
	foreach_ptr (TypeCast, cast, clause_collect(node, T_TypeCast))
		if (word_among(strVal(llast(cast->typeName->names)), types))
			return true;
	return false;
}

/* Could "column - operand" remove keys from a document, and not subtract? */
static bool
may_be_key(const Target *target, Node *operand)
{
	if (target->category == TYPCATEGORY_DATETIME ||
		has_cast(operand, "interval"))
		return false;
	return IsA(clause_bare(operand), A_ArrayExpr) ||
		   (constant_text(operand) && isnan(clause_number(operand)));
}

/*
 * Reduce a chain of + - * / on the target column to *sum.  Returns false if the
 * value is anything else, or if an operand may differ in a second run.
 */
static bool
reduce(const Target *target, Node *value, Arithmetic *sum)
{
	A_Expr *operation = (A_Expr *) clause_uncoalesced(value);
	const char *op = clause_operator((Node *) operation);
	bool on_left;
	Node *other;
	double number;

	check_stack_depth();
	sum->truncates |= has_cast(value, "date int2 int4 int8");
	if (is_target(target, value))
		return true;
	if (!word_among(op, "+ - * /"))
		return false;

	on_left = reads_target(target, operation->lexpr);
	other = on_left ? operation->rexpr : operation->lexpr;
	if (!reduce(target, on_left ? operation->lexpr : operation->rexpr, sum) ||
		update_reads_assigned(target->update, other) || clause_is_null(other) ||
		(op[0] == '-' && on_left && may_be_key(target, other)))
		return false;

	/* An operand that comes twice may cancel itself, as in "n / k * k". */
	number = other ? clause_number(other) : 0;
	if (isnan(number) && list_member(sum->unknowns, other))
		return false;
	if (isnan(number))
		sum->unknowns = lappend(sum->unknowns, other);

	if (op[0] == '+' || (op[0] == '-' && on_left))
		sum->offset += op[0] == '+' ? number : -number;
	else if (op[0] == '-')
	{
		sum->factor = -sum->factor;
		sum->offset = number - sum->offset;
	}
	else
	{
		if (op[0] == '/')
			number = on_left && number != 0 ? 1 / number : NAN;
		sum->divides |= op[0] == '/';
		sum->factor *= number;
		sum->offset *= number;
	}
	return true;
}

/* Is the value arithmetic that moves the column, and does not just round it? */
static bool
shifts_or_scales(const Target *target, Node *value)
{
	Arithmetic sum = {.factor = 1};

	/* On ranges and documents, the same operators are those of sets. */
	if (target->category == TYPCATEGORY_RANGE ||
		target->category == TYPCATEGORY_USER || !reduce(target, value, &sum))
		return false;
	if (isnan(sum.factor) || fabs(sum.factor - 1) > 1e-9)
		return sum.factor != 0;

	/* Neither "(n + 5) / 10 * 10" nor "at::date + time '12:00'" moves twice. */
	return sum.offset != 0 && !sum.divides &&
		   (!sum.truncates || sum.offset == rint(sum.offset));
}

/* Is an operand sure to lengthen the column that it is concatenated with? */
static bool
lengthens(const Target *target, Node *operand)
{
	const char *text = constant_text(operand);

	/* Two JSON objects, or two hstores, are merged instead. */
	if (text)
	{
		if ((text[strspn(text, " \t\r\n")] == '{' && strchr(text, ':')) ||
			strstr(text, "=>"))
			return false;
		return text[0] != '\0' && !word_among(text, "{} []");
	}
	if (IsA(clause_bare(operand), A_ArrayExpr))
		return ((A_ArrayExpr *) clause_bare(operand))->elements != NIL;
	return !clause_is_null(operand) &&
		   (target->category == TYPCATEGORY_STRING ||
			target->category == TYPCATEGORY_ARRAY);
}

/* Does the value add something to either end of the whole column? */
static bool
appends(const Target *target, Node *value)
{
	bool has_column = false;
	bool is_longer =
		word_among(clause_function(value), "array_append array_prepend");

	foreach_ptr (Node, operand, clause_concatenated(value))
	{
		if (is_target(target, operand))
			has_column = true;
		else if (update_reads_assigned(target->update, operand))
			return false;
		else
			is_longer |= lengthens(target, operand);
	}

	/* A text column may hold a document. */
	return has_column && is_longer &&
		   !(target->category == TYPCATEGORY_STRING &&
			 has_cast(value, "jsonb hstore"));
}

/* Is the value replace(column, a, b), where b contains a and more? */
static bool
replaces_again(const Target *target, Node *value)
{
	FuncCall *call = (FuncCall *) clause_bare(value);
	const char *from;
	const char *to;

	if (!word_among(clause_function(value), "replace") ||
		list_length(call->args) != 3 ||
		!is_target(target, linitial(call->args)))
		return false;
	from = constant_text(lsecond(call->args));
	to = constant_text(lthird(call->args));
	return from && to && from[0] && strstr(to, from) && strcmp(to, from) != 0;
}

/* Does it replace a document by a member, as in "SET doc = doc -> 'body'"? */
static bool
unwraps(const Target *target, Node *value)
{
	check_stack_depth();
	if (!word_among(clause_operator(value), "-> #>"))
		return false;
	value = ((A_Expr *) clause_bare(value))->lexpr;
	return is_target(target, value) || unwraps(target, value);
}

/*
 * Will a row that took this arm of a CASE take it again?  A NULL arm is the
 * ELSE.
 */
static Certainty
arm_matches_again(const Target *target, CaseExpr *choice, const CaseWhen *arm,
				  Node *result)
{
	Update taken = *target->update;
	Certainty again = SURELY;

	if (is_target(target, (Node *) choice->arg))
		return arm ? NEVER : SURELY;
	if (choice->arg)
		return update_reads_assigned(&taken, (Node *) choice->arg) ? PERHAPS
																   : SURELY;

	taken.assignments = list_make1((&(Assignment){target->column, result}));
	foreach_ptr (Assignment, other, target->update->assignments)
		if (strcmp(other->column, target->column) != 0)
			taken.assignments = lappend(taken.assignments, other);

	foreach_ptr (CaseWhen, when, choice->args)
	{
		again = both(again, filter_matches_again(&taken, (Node *) when->expr,
												 when != arm));
		if (when == arm)
			break;
	}
	return again;
}

/* Does an arm of a CASE compound, for a row that goes on taking that arm? */
static Certainty
arm_compounds(const Target *target, CaseExpr *choice, const CaseWhen *arm)
{
	Node *result = (Node *) (arm ? arm->result : choice->defresult);
	Certainty answer = compounds(target, result);

	return answer == NEVER
			   ? NEVER
			   : both(answer, arm_matches_again(target, choice, arm, result));
}

/*
 * Judge an expression that returns one of its arguments, such as GREATEST.  We
 * cannot be sure that it goes on choosing an argument that compounds.
 */
static Certainty
choice_compounds(const Target *target, List *arguments)
{
	foreach_ptr (Node, argument, arguments)
		if (compounds(target, argument) != NEVER)
			return PERHAPS;
	return NEVER;
}

/* Does assigning this value to the target column compound? */
static Certainty
compounds(const Target *target, Node *value)
{
	Node *bare = clause_bare(value);
	A_Expr *operation = (A_Expr *) bare;
	BoolExpr *logic = (BoolExpr *) bare;
	Certainty answer;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!reads_target(target, value) || IsA(bare, ColumnRef))
		return NEVER;
	if (shifts_or_scales(target, value) || appends(target, value) ||
		replaces_again(target, value) || unwraps(target, value))
		return SURELY;

	switch (nodeTag(bare))
	{
		case T_CaseExpr:
			answer = arm_compounds(target, (CaseExpr *) bare, NULL);
			foreach_ptr (CaseWhen, arm, ((CaseExpr *) bare)->args)
				answer = either(answer,
								arm_compounds(target, (CaseExpr *) bare, arm));
			return answer;
		case T_BoolExpr:
			if (logic->boolop != NOT_EXPR)
				return choice_compounds(target, logic->args);
			return is_target(target, linitial(logic->args)) ? SURELY : PERHAPS;
		case T_CoalesceExpr:
			return choice_compounds(target, ((CoalesceExpr *) bare)->args);
		case T_MinMaxExpr:
			return choice_compounds(target, ((MinMaxExpr *) bare)->args);
		case T_A_Expr:
			if (operation->kind != AEXPR_NULLIF)
				return PERHAPS;
			return choice_compounds(
				target, list_make2(operation->lexpr, operation->rexpr));
		default:
			return PERHAPS;
	}
}

/*
 * If a value is read from another column that the update overwrites, return
 * that column's name.
 */
static const char *
overwritten_source(const Update *update, const Assignment *assignment)
{
	if (update_reads(update, assignment->value, assignment->column))
		return NULL;
	foreach_ptr (Assignment, other, update->assignments)
		if (!update_reads(update, other->value, other->column) &&
			update_reads(update, assignment->value, other->column))
			return other->column;
	return NULL;
}

/*
 * Does a second run of an update change an assignment's column again?  Unless
 * the answer is NEVER, set *harm to what it does, as the rest of a sentence.
 */
Certainty
assignment_compounds(const Update *update, const Assignment *assignment,
					 const char **harm)
{
	Target target = {update, assignment->column,
					 column_category(update, assignment->column)};
	const char *name = quote_identifier(assignment->column);
	const Move *move = moves_chain(assignment_moves(update, assignment));
	const char *source = overwritten_source(update, assignment);
	Certainty answer =
		move || source ? SURELY : compounds(&target, assignment->value);

	if (answer == NEVER)
		return NEVER;
	if (move)
		*harm = psprintf("takes the rows whose %s the first run set to %s, and "
						 "moves them on to %s",
						 name, quote_literal_cstr(move->from),
						 quote_literal_cstr(move->to));
	else if (source)
		*harm = psprintf("sets %s from %s, which the first run has overwritten",
						 name, quote_identifier(source));
	else
		*harm = psprintf("computes %s again from the value that the first run "
						 "left in it",
						 name);
	return both(answer, update_matches_again(update));
}
