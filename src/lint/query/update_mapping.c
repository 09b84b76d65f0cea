/*
 * update_mapping.c
 *		Updates that map constant values of a column to other constants.
 *
 * A mapping is a list of Moves.  If one Move ends where another starts, a
 * second run moves those rows again.  If the Moves form a cycle, they exchange
 * values.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/model/term.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"
#include "lint/report/memo.h"

/* A value, as a node in the graph of Moves */
typedef struct Stop
{
	const Move *move; /* the Move that starts at this value */
	const Move *walk; /* where the search that first came here began */
} Stop;

/* Add a Move, unless either value is NULL, which means not a constant. */
List *
moves_add(List *moves, const char *from, const char *to)
{
	Move *move;

	if (from == NULL || to == NULL)
		return moves;
	move = palloc(sizeof(Move));
	*move = (Move){from, to};
	return lappend(moves, move);
}

/* List the values that a condition equates the column with, by = or by IN. */
static List *
equated_with(const Update *update, Node *condition, const char *column)
{
	foreach_ptr (A_Expr, test, clause_conjuncts(condition))
	{
		if (!IsA(test, A_Expr) ||
			!word_among(clause_operator((Node *) test), "="))
			continue;
		if (test->kind == AEXPR_IN &&
			update_is_column(update, test->lexpr, column))
			return (List *) test->rexpr;
		if (test->kind == AEXPR_OP &&
			update_is_column(update, test->lexpr, column))
			return list_make1(test->rexpr);
		if (test->kind == AEXPR_OP &&
			update_is_column(update, test->rexpr, column))
			return list_make1(test->lexpr);
	}
	return NIL;
}

/* Add a Move from each constant in "from" to the constant "to". */
static List *
add_moves(List *moves, List *from, Node *to)
{
	foreach_ptr (Node, raw, from)
		moves = moves_add(moves, constant_text(raw), constant_text(to));
	return moves;
}

/* List the Moves of a CASE, in the order of its arms. */
static List *
case_moves(const Update *update, CaseExpr *choice, const char *column)
{
	List *moves = NIL;
	List *others;

	if (choice->arg && !update_is_column(update, (Node *) choice->arg, column))
		return NIL;
	foreach_ptr (CaseWhen, when, choice->args)
	{
		List *from = choice->arg
						 ? list_make1(when->expr)
						 : equated_with(update, (Node *) when->expr, column);

		moves = add_moves(moves, from, (Node *) when->result);
	}

	/*
	 * ELSE applies to the values that WHERE allows.  If WHERE names none, apply
	 * it to the values that the arms produce, which a second run will see.
	 */
	others = equated_with(update, update->where, column);
	if (others == NIL && moves != NIL)
		foreach_ptr (CaseWhen, each, choice->args)
			others = lappend(others, each->result);
	return add_moves(moves, others, (Node *) choice->defresult);
}

/* Return a name's index in a List of Strings, or -1. */
static int
name_position(List *names, const char *name)
{
	ListCell *cell;

	foreach (cell, names)
		if (name && strcmp(strVal(lfirst(cell)), name) == 0)
			return foreach_current_index(cell);
	return -1;
}

/*
 * Add a Move for each row of a VALUES list, between the columns that "from" and
 * "to" name.
 */
static List *
add_row_moves(List *moves, Node *query, List *names, Node *from, Node *to)
{
	int from_at = name_position(names, clause_column(from));
	int to_at = name_position(names, clause_column(to));

	if (from_at < 0 || to_at < 0 || !IsA(query, SelectStmt))
		return moves;
	foreach_ptr (List, row, ((SelectStmt *) query)->valuesLists)
		if (list_length(row) > Max(from_at, to_at))
			moves = moves_add(moves, constant_text(list_nth(row, from_at)),
							  constant_text(list_nth(row, to_at)));
	return moves;
}

/*
 * List the Moves of: SET c = m.new FROM (VALUES ...) m (old, new) WHERE c =
 * m.old
 */
static List *
joined_moves(const Update *update, Node *from, Node *to)
{
	List *moves = NIL;

	foreach_ptr (RangeSubselect, source, update->sources)
		if (source && IsA(source, RangeSubselect) && source->alias)
			moves = add_row_moves(moves, source->subquery,
								  source->alias->colnames, from, to);
	foreach_ptr (CommonTableExpr, cte, update->ctes)
		moves =
			add_row_moves(moves, cte->ctequery, cte->aliascolnames, from, to);
	return moves;
}

/* List the Moves of an assignment.  NIL if it does not map constants. */
List *
assignment_moves(const Update *update, const Assignment *assignment)
{
	Node *value = clause_bare(assignment->value);
	List *matched;

	if (IsA(value, CaseExpr))
		return case_moves(update, (CaseExpr *) value, assignment->column);

	matched = equated_with(update, update->where, assignment->column);
	if (IsA(value, ColumnRef) && matched != NIL)
		return joined_moves(update, linitial(matched), value);
	return add_moves(NIL, matched, value);
}

/* Map each value to its Stop, which has the first Move from that value. */
static Memo *
index_moves(List *moves)
{
	Memo *stops = NULL;

	foreach_ptr (Move, move, moves)
	{
		Stop *stop = memo_enter(&stops, CurrentMemoryContext, NULL, move->from,
								sizeof(Stop));

		if (stop->move == NULL)
			stop->move = move;
	}
	return stops;
}

/* Return a value's Stop, or NULL if the mapping leaves the value unchanged. */
static Stop *
stop_at(Memo *stops, const char *value)
{
	Stop *stop = memo_find(stops, NULL, value);

	return stop && strcmp(stop->move->to, value) != 0 ? stop : NULL;
}

/* Return a Move that starts at another's result, or NULL. */
const Move *
moves_chain(List *moves)
{
	Memo *stops = list_length(moves) > 1 ? index_moves(moves) : NULL;

	foreach_ptr (Move, move, moves)
	{
		Stop *first = stop_at(stops, move->from);
		Stop *second = first ? stop_at(stops, first->move->to) : NULL;

		if (second)
			return second->move;
	}
	return NULL;
}

/* Return a Move that is part of a cycle, or NULL. */
const Move *
moves_cycle(List *moves)
{
	Memo *stops = list_length(moves) > 1 ? index_moves(moves) : NULL;

	foreach_ptr (Move, start, moves)
	{
		Stop *stop = stop_at(stops, start->from);

		CHECK_FOR_INTERRUPTS();
		while (stop && stop->walk == NULL)
		{
			stop->walk = start;
			stop = stop_at(stops, stop->move->to);
		}
		if (stop && stop->walk == start)
			return stop->move;
	}
	return NULL;
}
