/*
 * selectivity.c
 *		Whether a query touches few of a table's rows, or any number.
 *
 * We cannot ask the planner, so we judge by the conditions alone.  A FROM item
 * has "few" rows when one of its columns is equal to a value or between two,
 * and those values are constants, variables, or columns of an item with few
 * rows.  If by_index is set, the column must also be the first of an index,
 * since otherwise finding the few rows would still read them all.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "lint/ddl/selectivity.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"
#include "lint/model/term.h"

/* How many subqueries or joins a restriction is followed through */
#define MAX_DISTANCE 3

#define BOUND_BELOW 0x1
#define BOUND_ABOVE 0x2
#define BOUND_BOTH (BOUND_BELOW | BOUND_ABOVE)

/* Does this FROM item, at this query level, have few rows? */
typedef struct Question
{
	const QueryLevel *level;
	const FromItem *source;
	bool by_index;
	int distance;
} Question;

static void narrow(QueryLevel *level, bool by_index, int distance);

/* LIMIT ALL is parsed as LIMIT NULL. */
static bool
has_limit(const SelectStmt *select)
{
	Node *count = select->limitCount;

	return count != NULL &&
		   !(IsA(count, A_Const) && a_const_is_null((A_Const *) count));
}

/* Has a subquery a LIMIT, or only FROM items with few rows? */
static bool
gives_few_rows(const Question *question, Node *query)
{
	QueryLevel level;

	if (IsA(query, SelectStmt) && has_limit((SelectStmt *) query))
		return true;
	if (question->distance >= MAX_DISTANCE ||
		(IsA(query, SelectStmt) && ((SelectStmt *) query)->op != SETOP_NONE))
		return false;

	level = level_open(question->level->model, question->level, query);
	narrow(&level, false, question->distance + 1);
	foreach_ptr (FromItem, item, level.items)
		if (!item->few)
			return false;
	return true;
}

/* Is the column the first of a valid index that is not partial? */
static bool
leads_an_index(const Column *column)
{
	foreach_object (TableIndex, index, column->object.users, OBJECT_INDEX)
	{
		if (index->valid && !index->partial && index->columns != NIL &&
			linitial(index->columns) == column)
			return true;
	}
	return false;
}

/*
 * Is the node a column of the item that could restrict it?  If we do not know
 * the table's columns, we assume so.
 */
static bool
is_usable_column(const Question *question, const Node *node)
{
	const ColumnRef *reference = (const ColumnRef *) node;
	const Table *table = question->source->table;
	const char *name =
		node != NULL && IsA(node, ColumnRef) ? reference_name(reference) : NULL;
	const FromItem *source =
		name != NULL ? level_resolve(question->level, reference) : NULL;
	const Column *column;

	if (name == NULL ||
		(source != NULL ? source != question->source
						: reference_qualifier(reference) != NULL))
		return false;
	if (table == NULL || table->more_columns || strcmp(name, "ctid") == 0)
		return true;
	column = find_column(question->level->model, table, name);
	return column != NULL && (!question->by_index || leads_an_index(column));
}

/*
 * Does an expression vary from row to row?  An unresolved name is taken for a
 * variable inside a DO block or a subquery, and for a column elsewhere.
 */
static bool
has_many_values(Node *node, Question *question)
{
	const FromItem *source;

	if (node == NULL || IsA(node, SubLink))
		return false;
	if (!IsA(node, ColumnRef))
		return raw_expression_tree_walker(node, has_many_values, question);

	source = level_resolve(question->level, (ColumnRef *) node);
	if (source != NULL)
		return !source->few || source == question->source;
	return question->level->outer == NULL &&
		   !question->level->model->step->source->nested;
}

/* Is it true or false?  A test against those can match half of a table. */
static bool
is_boolean(const Node *node)
{
	const char *text = constant_text(node);

	return text != NULL && (strcmp(text, "t") == 0 || strcmp(text, "f") == 0);
}

/* Is a literal's text, which may be NULL, a whole number with no sign? */
static bool
is_digits(const char *text)
{
	return text != NULL && text[strspn(text, "0123456789")] == '\0';
}

/*
 * Return the BOUND_ flags that a comparison with a value gives.  "id < 1000"
 * counts as both, since keys start near zero, but "day < now()" does not.
 */
static int
comparison_bounds(const char *name, const Node *value, bool reversed)
{
	if (strcmp(name, "=") == 0)
		return is_boolean(value) ? 0 : BOUND_BOTH;
	if ((name[0] != '<' && name[0] != '>') ||
		(name[1] != '\0' && name[1] != '='))
		return 0;
	if ((name[0] == '>') != reversed)
		return BOUND_BELOW;
	return is_digits(constant_text(value)) ? BOUND_BOTH : BOUND_ABOVE;
}

/*
 * Return the BOUND_ flags that one operator puts on the FROM item in question.
 */
static int
operation_bounds(Question *question, A_Expr *operation)
{
	const char *name = strVal(llast(operation->name));

	if (is_usable_column(question, operation->lexpr) &&
		!has_many_values(operation->rexpr, question))
	{
		if (operation->kind == AEXPR_BETWEEN ||
			(operation->kind == AEXPR_LIKE && name[0] != '!' &&
			 !question->by_index))
			return BOUND_BOTH;
		if (operation->kind == AEXPR_OP || operation->kind == AEXPR_IN ||
			operation->kind == AEXPR_OP_ANY)
			return comparison_bounds(name, operation->rexpr, false);
	}
	if (operation->kind == AEXPR_OP &&
		is_usable_column(question, operation->rexpr) &&
		!has_many_values(operation->lexpr, question))
		return comparison_bounds(name, operation->lexpr, true);
	return 0;
}

/*
 * Return the BOUND_ flags that a condition puts on the FROM item in question.
 */
static int
condition_bounds(Question *question, Node *condition)
{
	BoolExpr *connective = (BoolExpr *) condition;
	SubLink *link = (SubLink *) condition;
	int bounds;

	check_stack_depth();
	if (IsA(condition, CurrentOfExpr))
		return BOUND_BOTH;
	if (IsA(condition, A_Expr))
		return operation_bounds(question, (A_Expr *) condition);
	if (IsA(link, SubLink) && link->subLinkType == ANY_SUBLINK)
	{
		RowExpr *row = (RowExpr *) link->testexpr;
		Node *tested = IsA(row, RowExpr) && row->args != NIL
						   ? linitial(row->args)
						   : link->testexpr;

		return is_usable_column(question, tested) &&
					   gives_few_rows(question, link->subselect)
				   ? BOUND_BOTH
				   : 0;
	}
	if (!IsA(connective, BoolExpr) || connective->boolop == NOT_EXPR)
		return 0;

	bounds = connective->boolop == AND_EXPR ? 0 : BOUND_BOTH;
	foreach_ptr (Node, child, connective->args)
	{
		int part = condition_bounds(question, child);

		bounds = connective->boolop == AND_EXPR ? bounds | part : bounds & part;
	}
	return bounds;
}

/* Set "few" in each item.  One item can restrict another, so we repeat. */
static void
narrow(QueryLevel *level, bool by_index, int distance)
{
	Question question = {level, NULL, by_index, distance};
	ListCell *cell;

	foreach_ptr (FromItem, source, level->items)
		source->few = source->table == NULL &&
					  (source->subquery == NULL ||
					   gives_few_rows(&question, source->subquery));

	for (int round = 0; round < Min(list_length(level->items), MAX_DISTANCE);
		 round++)
	{
		foreach (cell, level->items)
		{
			int bounds = 0;

			CHECK_FOR_INTERRUPTS();
			question.source = lfirst(cell);
			foreach_ptr (Node, child,
						 question.source->few ? NIL : level->conditions)
				bounds |= condition_bounds(&question, child);
			((FromItem *) lfirst(cell))->few |= bounds == BOUND_BOTH;
		}
	}
}

/* Set "few" in each FROM item of a query level. */
void
level_find_few(QueryLevel *level, bool by_index)
{
	narrow(level, by_index, 0);
}

/* Is it min() or max() of an indexed column, perhaps in simple arithmetic? */
static bool
is_indexed_extreme(const Question *question, const Node *node)
{
	const FuncCall *call = (const FuncCall *) node;

	if (IsA(node, CoalesceExpr))
		return is_indexed_extreme(
			question, linitial(((const CoalesceExpr *) node)->args));
	if (IsA(node, A_Expr) && ((const A_Expr *) node)->lexpr != NULL &&
		constant_text(((const A_Expr *) node)->rexpr) != NULL)
		return is_indexed_extreme(question, ((const A_Expr *) node)->lexpr);
	if (!IsA(call, FuncCall) || call->args == NIL)
		return false;
	if (strcmp(strVal(llast(call->funcname)), "setval") == 0 &&
		list_length(call->args) > 1)
		return is_indexed_extreme(question, lsecond(call->args));
	return (strcmp(strVal(llast(call->funcname)), "max") == 0 ||
			strcmp(strVal(llast(call->funcname)), "min") == 0) &&
		   is_usable_column(question, linitial(call->args));
}

/* Does a SELECT read only a table's first rows, or the end of an index? */
bool
stops_early(const QueryLevel *level, const Node *query)
{
	const SelectStmt *select = (const SelectStmt *) query;
	Question question = {
		level, level->items != NIL ? linitial(level->items) : NULL, true};

	if (!IsA(select, SelectStmt) || question.source == NULL ||
		select->groupClause != NIL)
		return false;
	if (has_limit(select))
		return select->sortClause == NIL ||
			   is_usable_column(
				   &question, linitial_node(SortBy, select->sortClause)->node);

	foreach_ptr (ResTarget, target, select->targetList)
		if (!is_indexed_extreme(&question, target->val))
			return false;
	return select->targetList != NIL;
}

/* Is a comparison of two integer literals true, or false, as "wanted" says? */
static bool
comparison_is_always(const A_Expr *test, bool wanted)
{
	const char *op = strVal(llast(test->name));
	const char *left = constant_text(test->lexpr);
	const char *right = constant_text(test->rexpr);
	double difference;

	if (test->kind != AEXPR_OP || op[strspn(op, "<=>")] != '\0' ||
		!is_digits(left) || !is_digits(right))
		return false;
	difference = strtod(left, NULL) - strtod(right, NULL);
	return (strchr(op, difference < 0	? '<'
					   : difference > 0 ? '>'
										: '=') != NULL) == wanted;
}

/* Do its literals alone make a condition true, or false, as "wanted" says? */
static bool
is_always(const Node *condition, bool wanted)
{
	const BoolExpr *junction = (const BoolExpr *) condition;
	bool one_is_enough;

	check_stack_depth();
	if (condition == NULL)
		return wanted;
	if (is_boolean(condition))
		return (constant_text(condition)[0] == 't') == wanted;
	if (IsA(condition, A_Expr))
		return comparison_is_always((const A_Expr *) condition, wanted);
	if (!IsA(junction, BoolExpr))
		return false;
	if (junction->boolop == NOT_EXPR)
		return is_always(linitial(junction->args), !wanted);

	one_is_enough = (junction->boolop == OR_EXPR) == wanted;
	foreach_ptr (Node, child, junction->args)
		if (is_always(child, wanted) == one_is_enough)
			return one_is_enough;
	return !one_is_enough;
}

/* Has a query LIMIT 0, or a WHERE that is never true?  It may be NULL. */
bool
reads_no_rows(const Node *query)
{
	const SelectStmt *select = (const SelectStmt *) query;
	const char *limit;

	if (query != NULL && IsA(query, UpdateStmt))
		return is_always(((const UpdateStmt *) query)->whereClause, false);
	if (query != NULL && IsA(query, DeleteStmt))
		return is_always(((const DeleteStmt *) query)->whereClause, false);
	if (query == NULL || !IsA(query, SelectStmt))
		return false;

	limit = constant_text(select->limitCount);
	return (limit != NULL && strcmp(limit, "0") == 0) ||
		   is_always(select->whereClause, false);
}
