/*
 * conditions.c
 *		The conditions under which a statement runs, as raw expressions.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "lint/source/conditions.h"

/*
 * We keep only the innermost conditions of a statement.  Otherwise a long chain
 * of ELSIFs would take quadratic time.
 */
#define MAX_CONDITIONS 16

Node *
unknown_condition(const char *name)
{
	ColumnRef *variable = makeNode(ColumnRef);

	variable->fields = list_make1(makeString(pstrdup(name)));
	variable->location = -1;
	return (Node *) variable;
}

/* Wrap a raw query in a SubLink. */
static Node *
subquery(SubLinkType type, Node *query)
{
	SubLink *link = makeNode(SubLink);

	link->subLinkType = type;
	link->subselect = query;
	link->location = -1;
	return (Node *) link;
}

static Node *
negation(Node *condition)
{
	return (Node *) makeBoolExpr(NOT_EXPR, list_make1(condition), -1);
}

/* Extract a PL/pgSQL expression from the SELECT that it is parsed as. */
static Node *
expression(Node *tree)
{
	SelectStmt *select = castNode(SelectStmt, tree);

	if (list_length(select->targetList) != 1 || select->fromClause ||
		select->whereClause)
		return subquery(EXPR_SUBLINK, tree);
	return linitial_node(ResTarget, select->targetList)->val;
}

/*
 * Parse a branch's test, or return NULL if it is dynamic SQL.  We parse it
 * again for each statement, since keeping the trees of all the tests in a long
 * block would take far more memory than its text.
 */
static Node *
test_tree(const Text *body, const Branch *branch)
{
	bool is_query = branch->kind == BRANCH_ROWS;

	if (is_query && branch->test->kind != FRAGMENT_STATEMENT)
		return NULL;
	return parse_text(text_slice(body, branch->test->span),
					  is_query ? RAW_PARSE_DEFAULT : RAW_PARSE_PLPGSQL_EXPR)
		.tree;
}

/* Return the condition under which a branch runs; not for BRANCH_NOT_LEFT. */
static Node *
tested_condition(const Text *body, const Branch *branch)
{
	Node *tree;

	if (branch->kind == BRANCH_ERROR)
		return unknown_condition("sqlstate");
	tree = test_tree(body, branch);
	if (!tree || !IsA(tree, SelectStmt))
		return unknown_condition("found");
	if (branch->kind == BRANCH_ROWS)
		return subquery(EXISTS_SUBLINK, tree);
	return branch->kind == BRANCH_TRUE ? expression(tree)
									   : negation(expression(tree));
}

/*
 * Build the condition that a RETURN, EXIT or CONTINUE was not reached.  We skip
 * earlier exits in the chain, since each has its own Branch.
 */
static Node *
not_left_condition(const Text *body, const Branch *branch)
{
	const Branch *step = branch->exit;
	List *taken = NIL;

	for (int i = 0; i < MAX_CONDITIONS && step != branch->start; i++)
	{
		if (step->kind != BRANCH_NOT_LEFT)
			taken = lcons(tested_condition(body, step), taken);
		step = step->outer;
	}
	if (list_length(taken) > 1)
		return negation((Node *) makeBoolExpr(AND_EXPR, taken, -1));
	return negation(taken ? linitial(taken) : unknown_condition("found"));
}

List *
branch_conditions(List *inherited, const Text *body, const Branch *branch)
{
	List *own = NIL;

	for (int i = 0; i < MAX_CONDITIONS && branch; i++, branch = branch->outer)
		own = lcons(branch->kind == BRANCH_NOT_LEFT
						? not_left_condition(body, branch)
						: tested_condition(body, branch),
					own);
	return list_concat_copy(inherited, own);
}
