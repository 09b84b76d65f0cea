/*
 * assignments.c
 *		What a write's analysed tree says about the values that it stores.
 *
 * In this tree the server has resolved every name, so we can see that a column
 * in a subquery is really the outer table's.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "rehearsal/watch/assignments.h"
#include "rehearsal/watch/events.h"

/* The last write of one table */
typedef struct LastWrite
{
	Oid relid;
	bool is_plain_insert; /* so that the other columns get their defaults */
	List *columns;
	List *sources;	   /* a ValueSource for each of those */
	Bitmapset *salted; /* the columns for which mixes_in_chance() is true */
} LastWrite;

/* What an assigned expression has in it */
typedef struct Ingredients
{
	const Query *query;
	AttrNumber column;
	bool varies; /* might it differ with the rows? */
	bool has_itself;
	bool has_subquery;
	bool has_null; /* a NULL or NULLIF that the author wrote */
} Ingredients;

static List *last_writes;

/* A walker over an assigned expression */
static bool
find_ingredients(Node *node, Ingredients *found)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
	{
		const Var *var = (Var *) node;

		found->has_itself |= (int) var->varno == found->query->resultRelation &&
							 var->varattno == found->column;
		found->varies |=
			var->varlevelsup > 0 ||
			rt_fetch(var->varno, found->query->rtable)->rtekind != RTE_VALUES;
	}
	found->has_subquery |= IsA(node, SubLink);
	found->varies |= IsA(node, SubLink) || IsA(node, Param) ||
					 (IsA(node, FuncExpr) &&
					  ((FuncExpr *) node)->funcid >= FirstNormalObjectId);

	/* The null of a CASE with no ELSE has no location. */
	found->has_null |= IsA(node, NullIfExpr) || IsA(node, SetToDefault) ||
					   (IsA(node, Const) && ((Const *) node)->constisnull &&
						((Const *) node)->location >= 0);
	return expression_tree_walker(node, find_ingredients, found);
}

static ValueSource
source_of(const Query *query, const TargetEntry *target)
{
	Ingredients found = {query, target->resno};

	find_ingredients((Node *) target->expr, &found);
	foreach_ptr (RangeTblEntry, entry, query->rtable)
		if (entry->rtekind == RTE_VALUES)
			find_ingredients((Node *) entry->values_lists, &found);

	if (query->commandType == CMD_UPDATE && found.varies && !found.has_null &&
		(found.has_subquery || found.has_itself))
		return found.has_subquery ? VALUE_LOOK_UP : VALUE_ITSELF;
	if (query->commandType == CMD_UPDATE && list_length(query->rtable) > 1 &&
		!IsA(target->expr, Const))
		return VALUE_OTHER;
	return found.varies ? VALUE_OTHER : VALUE_CONSTANT;
}

/*
 * Does an UPDATE compute a column from its old value and a volatile function?
 */
static bool
mixes_in_chance(const Query *query, const TargetEntry *target)
{
	Ingredients found = {query, target->resno};

	find_ingredients((Node *) target->expr, &found);
	return found.has_itself &&
		   contain_volatile_functions((Node *) target->expr);
}

static LastWrite *
last_write_of(Oid relid)
{
	foreach_ptr (LastWrite, write, last_writes)
		if (write->relid == relid)
			return write;
	return NULL;
}

/*
 * Remember the source of each column that a write assigns, and add its event.
 */
static void
note_targets(const Query *query, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(events_context());
	LastWrite *write = last_write_of(relid);
	bool has_filter =
		query->commandType != CMD_INSERT && query->jointree->quals != NULL;

	if (write == NULL)
		last_writes = lappend(last_writes, write = palloc(sizeof(LastWrite)));
	*write = (LastWrite){relid, query->commandType == CMD_INSERT &&
									query->onConflict == NULL};
	foreach_ptr (const TargetEntry, target, query->targetList)
	{
		ValueSource source;

		if (target->resjunk)
			continue;
		source = source_of(query, target);
		write->columns = lappend_int(write->columns, target->resno);
		write->sources = lappend_int(write->sources, source);
		if (mixes_in_chance(query, target))
			write->salted = bms_add_member(write->salted, target->resno);
		event_add((WatchEvent){EVENT_ASSIGNED, relid, target->resno,
							   source == VALUE_CONSTANT && !has_filter});
	}
	MemoryContextSwitchTo(caller);
}

/* If an expression is only a column, perhaps cast to a like type, return it. */
static const Var *
as_column(Node *expression)
{
	expression = strip_implicit_coercions(expression);
	return expression != NULL && IsA(expression, Var) ? (Var *) expression
													  : NULL;
}

/*
 * Does a subquery of "x IN (SELECT x FROM t)" or "EXISTS (SELECT FROM t WHERE
 * x = x)" compare a column with itself?  If so, return that column's name.
 */
static const char *
self_comparison(const Query *outer, const SubLink *link)
{
	const Query *inner = (Query *) link->subselect;
	const OpExpr *test = (OpExpr *) link->testexpr;
	const Var *output = NULL;
	const Var *left;

	if (link->subLinkType == ANY_SUBLINK && IsA(test, OpExpr))
	{
		left = as_column(linitial(test->args));
		output = as_column(
			(Node *) linitial_node(TargetEntry, inner->targetList)->expr);
		if (left && output && inner->rtable != NIL && left->varlevelsup == 0 &&
			output->varlevelsup == 1 && left->varno == output->varno &&
			left->varattno == output->varattno)
			return get_rte_attribute_name(rt_fetch(left->varno, outer->rtable),
										  left->varattno);
	}
	foreach_ptr (const OpExpr, condition,
				 make_ands_implicit((Expr *) inner->jointree->quals))
	{
		if (!IsA(condition, OpExpr) || list_length(condition->args) != 2)
			continue;
		left = as_column(linitial(condition->args));

		/* IN compares its output with the outer row anyway. */
		if (left && left->varlevelsup <= 1 && !equal(left, output) &&
			equal(left, as_column(lsecond(condition->args))))
			return get_rte_attribute_name(
				rt_fetch(left->varno,
						 (left->varlevelsup ? outer : inner)->rtable),
				left->varattno);
	}
	return NULL;
}

/* A walker that adds an event for each subquery with a self_comparison() */
static bool
find_tautologies(Node *node, Query *query)
{
	const char *column;

	if (node == NULL)
		return false;
	if (IsA(node, SubLink) &&
		(column = self_comparison(query, (SubLink *) node)) != NULL)
		event_add((WatchEvent){
			EVENT_TAUTOLOGY,
			.text = psprintf(
				"The subquery compares column %s with itself, since the server takes both names for the same "
				"table's. So it does not pick the rows of %s that it seems to. Qualify each name with its table",
				quote_identifier(column),
				table_identity(
					rt_fetch(query->resultRelation, query->rtable)->relid))});
	return expression_tree_walker(node, find_tautologies, query);
}

void
assignments_note(const Query *query)
{
	Oid relid;

	foreach_ptr (const CommonTableExpr, cte, query->cteList)
		assignments_note((Query *) cte->ctequery);
	if (query->commandType != CMD_INSERT && query->commandType != CMD_UPDATE &&
		query->commandType != CMD_DELETE)
		return;

	relid = rt_fetch(query->resultRelation, query->rtable)->relid;
	note_targets(query, relid);
	if (query->commandType == CMD_INSERT)
		return;
	if (query->commandType == CMD_DELETE && query->jointree->quals == NULL &&
		query->returningList == NIL && list_length(query->rtable) == 1)
		event_add((WatchEvent){EVENT_EMPTIED, relid});
	find_tautologies(query->jointree->quals, unconstify(Query *, query));
	find_tautologies((Node *) query->targetList, unconstify(Query *, query));
}

ValueSource
assignment_source(Oid relid, AttrNumber column)
{
	const LastWrite *write = last_write_of(relid);

	for (int i = 0; write != NULL && i < list_length(write->columns); i++)
	{
		if (list_nth_int(write->columns, i) == column)
			return list_nth_int(write->sources, i);
	}
	return write != NULL && write->is_plain_insert ? VALUE_CONSTANT
												   : VALUE_UNKNOWN;
}

bool
assignment_is_salted(Oid relid, AttrNumber column)
{
	const LastWrite *write = last_write_of(relid);

	return write != NULL && bms_is_member(column, write->salted);
}

void
assignments_reset(void)
{
	last_writes = NIL;
}
