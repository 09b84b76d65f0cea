/*
 * clause.c
 *		Helpers for inspecting expressions in raw parse trees.
 *
 * The detectors of data changes work on raw trees, because the server cannot
 * analyse a statement whose tables may not exist yet.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "lint/model/resolver.h"
#include "lint/model/term.h"
#include "lint/query/clause.h"

typedef struct Collection
{
	NodeTag tag;
	List *nodes;
} Collection;

/* Is a word, which may be NULL, in a list of words separated by spaces? */
bool
word_among(const char *word, const char *words)
{
	size_t length = word ? strlen(word) : 0;

	while (length > 0 && *words)
	{
		size_t span = strcspn(words, " ");

		if (span == length && strncmp(words, word, length) == 0)
			return true;
		words += span + (words[span] == ' ');
	}
	return false;
}

/* Strip any casts and COLLATE clauses from around an expression. */
Node *
clause_bare(Node *node)
{
	for (;;)
	{
		if (node && IsA(node, TypeCast))
			node = ((TypeCast *) node)->arg;
		else if (node && IsA(node, CollateClause))
			node = ((CollateClause *) node)->arg;
		else
			return node;
	}
}

/* Like clause_bare(), but also reduce a COALESCE to its first argument. */
Node *
clause_uncoalesced(Node *node)
{
	while ((node = clause_bare(node)) && IsA(node, CoalesceExpr))
		node = linitial(((CoalesceExpr *) node)->args);
	return node;
}

/* Return the node under any casts if it has this tag, or else NULL. */
static void *
bare_as(Node *node, NodeTag tag)
{
	node = clause_bare(node);
	return node && nodeTag(node) == tag ? node : NULL;
}

bool
clause_is_null(Node *node)
{
	A_Const *constant = bare_as(node, T_A_Const);

	return constant && a_const_is_null(constant);
}

/* Parse a whole string, which may be NULL, as a number.  NaN if it is none. */
static double
text_number(const char *text)
{
	char *end;
	double number;

	if (text == NULL)
		return NAN;
	number = strtod(text, &end);
	return end > text && *end == '\0' ? number : NAN;
}

/* Return a numeric constant's value, or NaN for any other node. */
double
clause_number(Node *node)
{
	return text_number(constant_text(node));
}

/* Do two literals mean the same, allowing for 't' and 'true', or 1 and 1.0? */
bool
constants_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0 ||
		   (word_among(a, "t true") && word_among(b, "t true")) ||
		   (word_among(a, "f false") && word_among(b, "f false")) ||
		   ((strchr(a, '.') || strchr(b, '.')) &&
			text_number(a) == text_number(b));
}

/* The name by which a query refers to a table */
const char *
range_alias(const RangeVar *range)
{
	return range->alias ? range->alias->aliasname : range->relname;
}

/* The name of the column that the node refers to, or NULL */
const char *
clause_column(Node *node)
{
	ColumnRef *reference = bare_as(node, T_ColumnRef);

	return reference ? reference_name(reference) : NULL;
}

/* The table or alias before a column's name */
const char *
clause_qualifier(Node *node)
{
	ColumnRef *reference = bare_as(node, T_ColumnRef);

	return reference ? reference_qualifier(reference) : NULL;
}

/* The name of the node's operator, or NULL if it has none */
const char *
clause_operator(Node *node)
{
	A_Expr *expression = bare_as(node, T_A_Expr);

	return expression ? strVal(llast(expression->name)) : NULL;
}

/* The name of the function that the node calls, without its schema, or NULL */
const char *
clause_function(Node *node)
{
	FuncCall *call = bare_as(node, T_FuncCall);

	return call ? strVal(llast(call->funcname)) : NULL;
}

static bool
collect_walker(Node *node, void *context)
{
	Collection *collection = context;

	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	if (nodeTag(node) == collection->tag)
		collection->nodes = lappend(collection->nodes, node);

	/* raw_expression_tree_walker() calls check_stack_depth(). */
	return raw_expression_tree_walker(node, collect_walker, context);
}

/* List all nodes with a tag in an expression, a query or a list of them. */
List *
clause_collect(Node *node, NodeTag tag)
{
	Collection collection = {tag, NIL};

	collect_walker(node, &collection);
	return collection.nodes;
}

/* Does an expression read the current time?  CURRENT_DATE does not count. */
bool
clause_reads_clock(Node *node)
{
	ListCell *cell;

	foreach_ptr (Node, child, clause_collect(node, T_FuncCall))
		if (word_among(clause_function(child),
					   "now transaction_timestamp statement_timestamp "
					   "clock_timestamp"))
			return true;

	foreach (cell, clause_collect(node, T_SQLValueFunction))
	{
		SQLValueFunctionOp op = lfirst_node(SQLValueFunction, cell)->op;

		if (op > SVFOP_CURRENT_DATE && op <= SVFOP_LOCALTIMESTAMP_N)
			return true;
	}
	return false;
}

/* Does a tree name a table or a CTE of this name, in any schema? */
bool
clause_reads_table(Node *node, const char *name)
{
	foreach_ptr (RangeVar, relation, clause_collect(node, T_RangeVar))
		if (strcmp(relation->relname, name) == 0)
			return true;
	return false;
}

/* Split a condition at its top-level ANDs. */
List *
clause_conjuncts(Node *node)
{
	List *terms = NIL;

	check_stack_depth();
	if (node == NULL)
		return NIL;
	if (!IsA(node, BoolExpr) || ((BoolExpr *) node)->boolop != AND_EXPR)
		return list_make1(node);

	foreach_ptr (Node, child, ((BoolExpr *) node)->args)
		terms = list_concat(terms, clause_conjuncts(child));
	return terms;
}

/*
 * Split an expression into the operands that it concatenates, by the operator
 * or by a function.  Any other expression is its own single operand.
 */
List *
clause_concatenated(Node *node)
{
	Node *inner = clause_uncoalesced(node);
	List *parts;
	List *operands = NIL;

	check_stack_depth();
	if (word_among(clause_operator(inner), "||") && ((A_Expr *) inner)->lexpr)
		parts =
			list_make2(((A_Expr *) inner)->lexpr, ((A_Expr *) inner)->rexpr);
	else if (word_among(clause_function(inner),
						"concat array_append array_prepend array_cat"))
		parts = ((FuncCall *) inner)->args;
	else if (word_among(clause_function(inner), "concat_ws"))
		parts = list_copy_tail(((FuncCall *) inner)->args, 1);
	else
		return list_make1(node);

	foreach_ptr (Node, part, parts)
		operands = list_concat(operands, clause_concatenated(part));
	return operands;
}
