/*
 * insert.c
 *		Whether a second run of an insert adds its rows again.
 *
 * It does not if a unique index stops it, or if its query gives nothing the
 * second time.  What other statements do about it is for later_writes.c.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"

#include "lint/model/resolver.h"
#include "lint/model/term.h"
#include "lint/model/unique_keys.h"
#include "lint/model/volatility.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"

/* How sure a row is to have the same key again, from least to most */
typedef enum Supply
{
	SUPPLY_DIFFERS,
	SUPPLY_REPEATS, /* if the query gives any row */
	SUPPLY_CONSTANT
} Supply;

typedef struct Insertion
{
	Model *model;
	Table *table;
	List *columns; /* C strings */
	List *rows;	   /* each a List of expressions; NIL if they are not known */
	bool certain;  /* there is at least one row */
} Insertion;

static List *
target_columns(const Table *table, List *named)
{
	List *names = NIL;

	foreach_ptr (ResTarget, target, named)
		names = lappend(names,
						IsA(target, ResTarget) ? target->name : strVal(target));
	if (named == NIL)
		foreach_object (Object, column, table->object.parts, OBJECT_COLUMN)
			names = lappend(names, unconstify(char *, column->name));
	return names;
}

/* Those of a set operation are taken from its first branch. */
static List *
query_rows(SelectStmt *select)
{
	List *row = NIL;
	ListCell *cell;

	if (select == NULL)
		return list_make1(NIL);
	while (select->larg)
		select = select->larg;
	if (select->valuesLists != NIL)
		return select->valuesLists;

	foreach (cell, select->targetList)
	{
		Node *value = lfirst_node(ResTarget, cell)->val;

		if (IsA(value, ColumnRef) && clause_column(value) == NULL)
			return NIL;
		row = lappend(row, value);
	}
	return list_make1(row);
}

static Node *
row_value(const Insertion *insertion, List *row, const char *column)
{
	ListCell *name;
	ListCell *value;

	forboth (name, insertion->columns, value, row)
		if (strcmp(lfirst(name), column) == 0)
			return lfirst(value);
	return NULL;
}

/* "max(id) + 1" is the usual way to compute a new key from the old ones. */
static bool
takes_maximum(const Insertion *insertion, Node *value)
{
	foreach_ptr (Node, node, clause_collect(value, T_FuncCall))
		if (word_among(clause_function(node), "max"))
			return true;
	return clause_reads_table(value, insertion->table->object.name) &&
		   clause_operator(value);
}

static Supply
value_supply(const Insertion *insertion, Node *value)
{
	if (constant_text(value))
		return insertion->certain ? SUPPLY_CONSTANT : SUPPLY_REPEATS;
	if (clause_is_null(value) || clause_reads_clock(value) ||
		takes_maximum(insertion, value) ||
		expression_volatility(insertion->model, value) == PROVOLATILE_VOLATILE)
		return SUPPLY_DIFFERS;
	return SUPPLY_REPEATS;
}

static Supply
column_supply(const Insertion *insertion, List *row, const Column *column)
{
	Node *value = row_value(insertion, row, column->object.name);
	ListCell *cell;

	if (value && !IsA(value, SetToDefault))
		return value_supply(insertion, value);

	foreach (cell, insertion->columns)
		if (insertion->rows == NIL &&
			strcmp(lfirst(cell), column->object.name) == 0)
			return SUPPLY_REPEATS;

	return column->generated || (column->default_value &&
								 column->default_value->kind == TERM_CONSTANT)
			   ? SUPPLY_REPEATS
			   : SUPPLY_DIFFERS;
}

static Supply
row_supply(const Insertion *insertion, List *row, const TableIndex *index)
{
	/* The row may be outside a partial index. */
	Supply supply = index->partial ? SUPPLY_REPEATS : SUPPLY_CONSTANT;

	foreach_ptr (Column, column, index_key_columns(index))
	{
		Supply one = column_supply(insertion, row, column);

		supply = Min(supply, one);
	}
	return supply;
}

/* Of the table's unique keys, the one that is best supplied in the first row */
static Supply
key_supply(const Insertion *insertion, List *indexes)
{
	List *row = insertion->rows != NIL ? linitial(insertion->rows) : NIL;
	Supply best = SUPPLY_DIFFERS;

	foreach_ptr (TableIndex, index, indexes)
	{
		Supply supply = row_supply(insertion, row, index);

		best = Max(best, supply);
	}
	return best;
}

static InsertRerun
keys_second_run(const Insertion *insertion, bool on_conflict,
				const char **reason)
{
	const Object *table = &insertion->table->object;
	List *indexes = table_unique_indexes(insertion->table);
	Supply supply = key_supply(insertion, indexes);
	bool keys_unknown = table->assumed || table->kind != OBJECT_TABLE;

	if (supply == SUPPLY_CONSTANT && !on_conflict)
		return INSERT_FAILS;
	if (supply != SUPPLY_DIFFERS || (keys_unknown && on_conflict))
		return INSERT_HARMLESS;

	if (keys_unknown)
		*reason = "Its keys are not known, so none is assumed to stop them.";
	else if (indexes == NIL)
		*reason = on_conflict ? "It has no unique key, so ON CONFLICT has "
								"nothing to conflict with."
							  : "It has no unique key to stop them.";
	else
		*reason = psprintf(
			"Its unique key (%s) does not stop them%s, since the insert does "
			"not give it the same value each time.",
			column_names(index_key_columns(linitial(indexes))),
			on_conflict ? " even with ON CONFLICT" : "");
	return INSERT_DOUBLES;
}

/* As in "(SELECT count(*) ...) = 0" */
static bool
tests_for_none(A_Expr *test)
{
	return (word_among(clause_operator((Node *) test), "= <=") &&
			(clause_number(test->rexpr) == 0 ||
			 clause_number(test->lexpr) == 0 ||
			 word_among(constant_text(test->rexpr), "f false"))) ||
		   word_among(clause_operator((Node *) test), "<");
}

static List *
negated_parts(Node *query)
{
	List *parts = NIL;

	foreach_ptr (BoolExpr, bool_expr, clause_collect(query, T_BoolExpr))
		if (bool_expr->boolop == NOT_EXPR)
			parts = lappend(parts, bool_expr);
	foreach_ptr (SubLink, sublink, clause_collect(query, T_SubLink))
		if (sublink->subLinkType == ALL_SUBLINK)
			parts = lappend(parts, sublink);
	foreach_ptr (A_Expr, test, clause_collect(query, T_A_Expr))
		if (tests_for_none(test))
			parts = lappend(parts, test);
	return list_concat(parts, clause_collect(query, T_NullTest));
}

static bool
tests_for_null(Node *condition)
{
	foreach_ptr (NullTest, null_test, clause_collect(condition, T_NullTest))
		if (null_test->nulltesttype == IS_NULL)
			return true;
	return false;
}

/* What EXCEPT, an anti-join or "HAVING count(*) = 0" subtracts */
static List *
subtracted_parts(SelectStmt *select)
{
	List *parts = NIL;

	if (select->op == SETOP_EXCEPT)
		return list_make1(select->rarg);
	if (select->havingClause && IsA(select->havingClause, A_Expr) &&
		tests_for_none((A_Expr *) select->havingClause))
		return list_make1(select->fromClause);
	if (!tests_for_null(select->whereClause))
		return NIL;

	foreach_ptr (JoinExpr, join,
				 clause_collect((Node *) select->fromClause, T_JoinExpr))
	{
		if (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL)
			parts = lappend(parts, join->rarg);
		if (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL)
			parts = lappend(parts, join->larg);
	}
	return parts;
}

/* The RangeVars of the tables in which a row makes the query give fewer */
List *
tables_tested_for_absence(Node *query, List *ctes)
{
	Node *inputs = (Node *) dml_inputs(query, ctes);
	List *parts = negated_parts(inputs);

	foreach_ptr (SelectStmt, select, clause_collect(inputs, T_SelectStmt))
		parts = list_concat(parts, subtracted_parts(select));
	return clause_collect((Node *) dml_inputs((Node *) parts, ctes),
						  T_RangeVar);
}

/*
 * Rows that a CTE has deleted are gone.  Those that it has inserted or updated
 * come again only if that write is repeated, which is judged by itself.
 */
static bool
fed_by_write(Model *model, const Step *step, Node *query)
{
	List *inputs = dml_inputs(query, query_ctes(step->source->tree));

	foreach_ptr (Change, change, step->changes)
	{
		List *updates;

		if (!list_member_ptr(inputs, change->node))
			continue;
		updates = step_updates(model, step, change);
		if (updates == NIL || update_stops_matching(linitial(updates)))
			return true;
	}
	return false;
}

static bool
gives_a_row(const SelectStmt *select)
{
	return select == NULL ||
		   (select->op == SETOP_NONE && select->fromClause == NIL &&
			select->whereClause == NULL);
}

/* NOT MATCHED is a test for absence, unless the join compares nothing. */
static InsertRerun
merge_second_run(const MergeStmt *merge, const char **reason)
{
	*reason = "The condition of the MERGE never matches them.";
	return clause_collect(merge->joinCondition, T_ColumnRef) != NIL
			   ? INSERT_HARMLESS
			   : INSERT_DOUBLES;
}

/* For INSERT_DOUBLES, "reason" is set to a sentence about the table. */
InsertRerun
insert_second_run(Model *model, const Step *step, const Change *change,
				  const char **reason)
{
	Insertion insertion = {model, (Table *) change->object};
	InsertStmt *insert = (InsertStmt *) change->node;

	if (IsA(change->node, MergeStmt))
		return merge_second_run((MergeStmt *) change->node, reason);
	if (IsA(change->node, CopyStmt))
	{
		insertion.columns = target_columns(
			insertion.table, ((CopyStmt *) change->node)->attlist);
		return keys_second_run(&insertion, false, reason);
	}
	if (!IsA(insert, InsertStmt) ||
		fed_by_write(model, step, insert->selectStmt))
		return INSERT_HARMLESS;

	insertion.columns = target_columns(insertion.table, insert->cols);
	insertion.rows = query_rows((SelectStmt *) insert->selectStmt);
	insertion.certain = gives_a_row((SelectStmt *) insert->selectStmt);
	return keys_second_run(&insertion, insert->onConflictClause != NULL,
						   reason);
}

/* Assignments for the first row of an INSERT ... VALUES; otherwise NIL */
List *
insert_first_row(const Table *table, const InsertStmt *insert)
{
	SelectStmt *select = (SelectStmt *) insert->selectStmt;
	List *assignments = NIL;
	ListCell *name;
	ListCell *value;

	if (select == NULL || select->valuesLists == NIL ||
		(insert->cols == NIL && table->object.assumed))
		return NIL;

	forboth (name, target_columns(table, insert->cols), value,
			 linitial(select->valuesLists))
	{
		Assignment *assignment = palloc(sizeof(Assignment));

		*assignment = (Assignment){lfirst(name), lfirst(value)};
		assignments = lappend(assignments, assignment);
	}
	return assignments;
}
