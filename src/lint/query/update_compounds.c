/*
 * update_compounds.c
 *		Whether a second run of an update changes the same values again.
 *
 * An assignment "compounds" if applying it twice differs from applying it once,
 * as "n = n + 1" does.  We say so only if the column passes through an
 * operation known to have that effect.  Any other, such as lower() or a user's
 * function, is taken to be idempotent, because a critical finding must not be a
 * guess.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/model/lookup.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"

#define COMPOUNDING_FUNCTIONS                                                  \
	"array_append array_cat array_prepend array_to_json concat concat_ws "     \
	"date_add date_subtract decode div encode exp format hmac digest "         \
	"json_build_array json_build_object jsonb_build_array jsonb_insert ln "    \
	"log md5 pow power quote_ident quote_literal repeat reverse sha224 "       \
	"sha256 sha384 sha512 sqrt timezone"

static bool compounds(const Update *update, const char *column, Node *value);

static bool
any_compounds(const Update *update, const char *column, List *values)
{
	foreach_ptr (Node, value, values)
		if (compounds(update, column, value))
			return true;
	return false;
}

static const char *
column_type_name(const Update *update, const char *name)
{
	Column *column = find_column(update->model, update->table, name);

	return column && !column->type.array ? type_base(column->type).name : NULL;
}

static bool
is_object(Node *operand)
{
	const char *text = constant_text(operand);

	if (text == NULL)
		return word_among(clause_function(operand),
						  "jsonb_build_object json_build_object jsonb_object "
						  "hstore");
	text += strspn(text, " \t\r\n");
	return text[0] == '{' && (strstr(text, "\":") || strstr(text, "\" :"));
}

static bool
is_json_array(Node *operand)
{
	const char *text = constant_text(operand);

	if (text)
		return text[strspn(text, " \t\r\n")] != '{';
	return word_among(clause_function(operand),
					  "jsonb_build_array json_build_array to_jsonb");
}

static bool
mentions_array(Node *operand)
{
	foreach_ptr (Node, raw, clause_collect(operand, T_A_Const))
		if (word_among(constant_text(raw), "[]"))
			return true;
	return false;
}

/* Does concatenation append?  It does, except that it merges two objects. */
static bool
appends(const Update *update, const char *column, Node *own, Node *other)
{
	const char *type = column_type_name(update, column);

	if (word_among(type, "hstore"))
		return false;
	if (is_object(other))
		return mentions_array(own);
	if (word_among(type, "jsonb json"))
		return is_json_array(other) ||
			   word_among(clause_operator(own), "->> #>>");
	return !word_among(constant_text(other), "{}") &&
		   (constant_text(other) == NULL || constant_text(other)[0]);
}

/* Does "-" remove a key from an object, and not subtract? */
static bool
removes_key(const Update *update, const char *column, A_Expr *difference)
{
	const char *type = column_type_name(update, column);
	Node *key = clause_bare(difference->rexpr);
	const char *text = constant_text(key);

	if (IsA(key, A_ArrayExpr))
		return true;
	if (text)
		return !isdigit((unsigned char) text[text[0] == '-']) &&
			   (type == NULL || word_among(type, "jsonb json hstore text"));
	return word_among(type, "jsonb hstore") &&
		   update_column(update, difference->lexpr);
}

/*
 * Is it a rounding, like "n - n % 10" or "n / 10 * 10"?  Those are idempotent.
 */
static bool
rounds(const Update *update, const char *column, A_Expr *outer)
{
	const char *op = clause_operator((Node *) outer);
	Node *inner = clause_bare(outer->lexpr);

	if (op[0] == '-')
		return word_among(clause_operator(outer->rexpr), "%") &&
			   update_reads(update, outer->rexpr, column);
	if (word_among(clause_function(inner), "round floor ceil ceiling trunc") &&
		((FuncCall *) inner)->args != NIL)
		inner = clause_bare(linitial(((FuncCall *) inner)->args));
	return word_among(op, "* /") &&
		   word_among(clause_operator(inner), op[0] == '*' ? "/" : "*") &&
		   clause_number(((A_Expr *) inner)->rexpr) ==
			   clause_number(outer->rexpr);
}

/*
 * Does an expression first remove what is then added to it, as in rtrim(path,
 * '/') || '/'?  "at_end" says whether the addition is appended or prepended.
 */
static bool
removes_first(Node *own, Node *added, bool at_end)
{
	const char *name = clause_function(own);
	const char *text = constant_text(added);
	List *arguments = name ? ((FuncCall *) clause_bare(own))->args : NIL;
	const char *removed =
		list_length(arguments) > 1 ? constant_text(lsecond(arguments)) : " ";

	if (word_among(name, "array_remove"))
		return true;
	if (text == NULL || removed == NULL)
		return false;
	if (word_among(name, at_end ? "rtrim btrim" : "ltrim btrim"))
		return text[strspn(text, removed)] == '\0';
	if (!word_among(name, "replace regexp_replace") ||
		list_length(arguments) < 3 ||
		!constants_equal(constant_text(lthird(arguments)), ""))
		return false;
	if (word_among(name, "replace"))
		return strcmp(removed, text) == 0;
	return strchr(removed, at_end ? '$' : '^') && strstr(removed, text);
}

static bool
operator_compounds(const Update *update, const char *column, A_Expr *value)
{
	const char *op = clause_operator((Node *) value);
	bool on_left = update_reads(update, value->lexpr, column);
	Node *own = on_left ? value->lexpr : value->rexpr;
	Node *other = on_left ? value->rexpr : value->lexpr;
	double number = clause_number(other);
	bool changes = word_among(op, "^ # << >>") ||
				   (value->lexpr == NULL && !word_among(op, "@"));

	if (on_left && rounds(update, column, value))
		return false;
	if (word_among(op, "||"))
		changes = appends(update, column, own, other) &&
				  !removes_first(own, other, on_left);
	else if (word_among(op, "+"))
		changes = other && number != 0;
	else if (word_among(op, "-"))
		changes =
			!on_left || (number != 0 && !removes_key(update, column, value));
	else if (word_among(op, "* /"))
		changes = number != 0 && number != 1;

	return changes || compounds(update, column, value->lexpr) ||
		   compounds(update, column, value->rexpr);
}

/* Will the text that replace() or regexp_replace() inserts match again? */
static bool
replacement_rematches(FuncCall *call)
{
	const char *old;
	const char *newer;

	if (list_length(call->args) < 3)
		return false;
	old = constant_text(lsecond(call->args));
	newer = constant_text(lthird(call->args));
	if (old == NULL || newer == NULL || !old[0] || !newer[0])
		return false;

	if (word_among(clause_function((Node *) call), "regexp_replace"))
	{
		if (word_among(old, "^ $"))
			return true;
		if (word_among(old, "(.*) ^(.*) (.*)$ ^(.*)$ (.+) ^(.+)$"))
			old = "\\1";
		else if (old[0] == '^')
			return strstr(newer, old + 1) == newer &&
				   strcmp(newer, old + 1) != 0;
	}
	return strstr(newer, old) && strcmp(newer, old) != 0;
}

/* Is a value that is stored under a JSON key computed from that same key? */
static bool
reads_own_key(Node *path, Node *value)
{
	foreach_ptr (Node, raw, clause_collect(path, T_A_Const))
		foreach_ptr (Node, child, clause_collect(value, T_A_Const))
		{
			const char *a = constant_text(raw);
			const char *b = constant_text(child);

			if (a && b &&
				(strcmp(a, b) == 0 || strcmp(a, psprintf("{%s}", b)) == 0 ||
				 strstr(a, psprintf(",%s}", b))))
				return true;
		}
	return false;
}

static bool
members_compound(const Update *update, const char *column, List *members)
{
	for (int i = 0; i + 1 < list_length(members); i += 2)
		if (compounds(update, column, list_nth(members, i + 1)) &&
			reads_own_key(list_nth(members, i), list_nth(members, i + 1)))
			return true;
	return false;
}

/* Is the whole column an argument, and not just one of its members? */
static bool
takes_column(const Update *update, const char *column, FuncCall *call)
{
	foreach_ptr (Node, node, call->args)
		if (update_column(update, node) && update_reads(update, node, column))
			return true;
	return false;
}

/* Does the call cut off more each time, like substr(s, 5) or left(s, -1)? */
static bool
cuts_more(const char *name, FuncCall *call)
{
	if (list_length(call->args) < 2)
		return false;
	if (word_among(name, "substr substring"))
		return clause_number(lsecond(call->args)) > 1;
	return word_among(name, "left right") &&
		   clause_number(lsecond(call->args)) < 0;
}

static bool
function_compounds(const Update *update, const char *column, FuncCall *call)
{
	const char *name = clause_function((Node *) call);

	if (word_among(name, "jsonb_set jsonb_set_lax"))
		return compounds(update, column, linitial(call->args)) ||
			   members_compound(update, column, list_copy_tail(call->args, 1));
	if (word_among(name, "jsonb_build_object json_build_object"))
		return takes_column(update, column, call) ||
			   members_compound(update, column, call->args);
	if (word_among(name, "replace regexp_replace") &&
		replacement_rematches(call))
		return true;

	/* Removing an element and then appending it is idempotent. */
	if (word_among(name, "array_append array_prepend") &&
		(word_among(clause_function(linitial(call->args)), "array_remove") ||
		 word_among(clause_function(llast(call->args)), "array_remove")))
		return false;

	return word_among(name, COMPOUNDING_FUNCTIONS) || strstr(name, "crypt") ||
		   strstr(name, "hash") || cuts_more(name, call) ||
		   any_compounds(update, column, call->args);
}

/*
 * Will a row that took this arm of a CASE take another arm next time?  A NULL
 * arm is the ELSE.
 */
static bool
arm_stops_matching(const Update *update, const char *column, CaseExpr *choice,
				   const CaseWhen *arm, Node *result)
{
	Update taken = *update;

	if (choice->arg)
		return arm && update_reads(update, (Node *) choice->arg, column);

	taken.assignments =
		lcons(&(Assignment){column, result}, list_copy(update->assignments));
	foreach_ptr (CaseWhen, when, choice->args)
	{
		if (filter_stops_matching(&taken, (Node *) when->expr, when != arm))
			return true;
		if (when == arm)
			break;
	}
	return false;
}

static bool
case_compounds(const Update *update, const char *column, CaseExpr *choice)
{
	foreach_ptr (CaseWhen, arm, choice->args)
		if (compounds(update, column, (Node *) arm->result) &&
			!arm_stops_matching(update, column, choice, arm,
								(Node *) arm->result))
			return true;
	return compounds(update, column, (Node *) choice->defresult) &&
		   !arm_stops_matching(update, column, choice, NULL,
							   (Node *) choice->defresult);
}

static bool
subquery_compounds(const Update *update, const char *column, SelectStmt *select)
{
	foreach_ptr (ResTarget, target, select->targetList)
		if (select->distinctClause == NIL &&
			compounds(update, column, target->val))
			return true;
	return false;
}

/* Does assigning this value to the column compound? */
static bool
compounds(const Update *update, const char *column, Node *value)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	value = clause_bare(value);
	if (!update_reads(update, value, column))
		return false;

	switch (nodeTag(value))
	{
		case T_A_Expr:
			return operator_compounds(update, column, (A_Expr *) value);
		case T_FuncCall:
			return ((FuncCall *) value)->args != NIL &&
				   !((FuncCall *) value)->agg_distinct &&
				   function_compounds(update, column, (FuncCall *) value);
		case T_CaseExpr:
			return case_compounds(update, column, (CaseExpr *) value);
		case T_BoolExpr:
			return ((BoolExpr *) value)->boolop == NOT_EXPR ||
				   any_compounds(update, column, ((BoolExpr *) value)->args);
		case T_CoalesceExpr:
			return any_compounds(update, column,
								 ((CoalesceExpr *) value)->args);
		case T_MinMaxExpr:
			return any_compounds(update, column, ((MinMaxExpr *) value)->args);
		case T_SubLink:
			return subquery_compounds(
				update, column, (SelectStmt *) ((SubLink *) value)->subselect);
		default:
			return false;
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

/* Does it replace a document by a member, as in "SET doc = doc -> 'body'"? */
static bool
unwraps(const Update *update, const Assignment *assignment)
{
	return word_among(clause_operator(assignment->value), "-> #>") &&
		   update_reads(update, assignment->value, assignment->column);
}

static const char *
assignment_second_run(const Update *update, const Assignment *assignment)
{
	const char *name = quote_identifier(assignment->column);
	const Move *move = moves_chain(assignment_moves(update, assignment));
	const char *source = overwritten_source(update, assignment);

	if (compounds(update, assignment->column, assignment->value) ||
		unwraps(update, assignment))
		return psprintf("computes %s again from the value that the first run "
						"left in it",
						name);
	if (move)
		return psprintf("takes the rows whose %s the first run set to %s, and "
						"moves them on to %s",
						name, quote_literal_cstr(move->from),
						quote_literal_cstr(move->to));
	if (source)
		return psprintf("sets %s from %s, which the first run has overwritten",
						name, quote_identifier(source));
	return NULL;
}

/*
 * Describe what a second run of an update does, as the rest of a sentence, and
 * set *column to the column affected.  Returns NULL if a second run is
 * harmless.
 */
const char *
update_second_run(const Update *update, const char **column)
{
	foreach_ptr (Assignment, assignment, update->assignments)
	{
		const char *harm = assignment_second_run(update, assignment);

		*column = assignment->column;
		if (harm)
			return update_stops_matching(update) ? NULL : harm;
	}
	return NULL;
}
