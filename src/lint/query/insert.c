/*
 * insert.c
 *		Whether a second run of an insert adds its rows again.
 *
 * It does not if a unique index stops the rows, or if its query returns nothing
 * the second time.  The effect of the file's other statements is considered in
 * later_writes.c.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "miscadmin.h"

#include "lint/ddl/selectivity.h"
#include "lint/model/resolver.h"
#include "lint/model/term.h"
#include "lint/model/unique_keys.h"
#include "lint/model/volatility.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"

/*
 * How certain it is that a second run supplies the same value for a column, or
 * for a whole key.  The values go from least to most certain.
 */
typedef enum Supply
{
	SUPPLY_DIFFERS,
	SUPPLY_REPEATS, /* the same, if the query returns any row */
	SUPPLY_CONSTANT
} Supply;

typedef struct Insertion
{
	Model *model;
	Table *table;
	List *columns; /* C strings */
	List *rows;	   /* each a List of expressions; NIL if they are not known */
	bool certain;  /* is there certain to be at least one row? */
} Insertion;

/*
 * List the names of the columns that an insert fills: those named, or else all.
 */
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

/*
 * List the rows of an insert's query, each as a List of expressions.  For a set
 * operation we take the first branch.  NIL if a "*" hides the columns.
 */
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

/* Return the expression that a row gives for a column, or NULL. */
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

/* Is the value computed from the table's existing keys, like "max(id) + 1"? */
static bool
takes_maximum(const Insertion *insertion, Node *value)
{
	foreach_ptr (Node, node, clause_collect(value, T_FuncCall))
		if (word_among(clause_function(node), "max"))
			return true;
	return clause_reads_table(value, insertion->table->object.name) &&
		   clause_operator(value);
}

/*
 * Does an expression give the same value in a second run?  A null gives
 * "of_null".
 */
static Supply
value_supply(const Insertion *insertion, Node *value, Supply of_null)
{
	if (constant_text(value))
		return insertion->certain ? SUPPLY_CONSTANT : SUPPLY_REPEATS;
	if (clause_is_null(value))
		return of_null;
	if (clause_reads_clock(value) || takes_maximum(insertion, value) ||
		expression_volatility(insertion->model, value) == PROVOLATILE_VOLATILE)
		return SUPPLY_DIFFERS;
	return SUPPLY_REPEATS;
}

/* Is the column under coalesce(), CASE, IS NULL or the like? */
static bool
replaces_null(const Term *term, const Column *column)
{
	check_stack_depth();
	if (term->kind == TERM_OTHER || term->kind == TERM_IS_NULL)
		return list_member_ptr(term_objects(term, OBJECT_COLUMN, NIL), column);
	foreach_ptr (const Term, argument, term->arguments)
		if (replaces_null(argument, column))
			return true;
	return false;
}

/*
 * Does a null in this column make a key differ from every other?  Not if the
 * index treats nulls as equal, or has an expression that may replace them.
 */
static Supply
null_supply(const TableIndex *index, const Column *column)
{
	if (index->nulls_not_distinct)
		return SUPPLY_REPEATS;
	if (list_member_ptr(index->columns, column))
		return SUPPLY_DIFFERS;
	for (int i = 0; i < list_length(index->terms) - index->partial; i++)
		if (replaces_null(list_nth(index->terms, i), column))
			return SUPPLY_REPEATS;
	return SUPPLY_DIFFERS;
}

/*
 * Does a column of an index get the same value again, from the row or from its
 * default?
 */
static Supply
column_supply(const Insertion *insertion, List *row, const TableIndex *index,
			  const Column *column)
{
	Supply of_null = null_supply(index, column);
	Node *value = row_value(insertion, row, column->object.name);
	ListCell *cell;

	if (value && !IsA(value, SetToDefault))
		return value_supply(insertion, value, of_null);

	foreach (cell, insertion->columns)
		if (insertion->rows == NIL &&
			strcmp(lfirst(cell), column->object.name) == 0)
			return SUPPLY_REPEATS;

	if (column->default_value == NULL && !column->identity)
		return of_null;
	return column->generated || (column->default_value &&
								 column->default_value->kind == TERM_CONSTANT)
			   ? SUPPLY_REPEATS
			   : SUPPLY_DIFFERS;
}

/*
 * Does a row get the same key in this index again?  Its least certain column
 * decides.
 */
static Supply
row_supply(const Insertion *insertion, List *row, const TableIndex *index)
{
	/* The row may be outside a partial index. */
	Supply supply = index->partial ? SUPPLY_REPEATS : SUPPLY_CONSTANT;

	foreach_ptr (Column, column, index_key_columns(index))
	{
		Supply one = column_supply(insertion, row, index, column);

		supply = Min(supply, one);
	}
	return supply;
}

/* Return the highest Supply of any unique key, judging by the first row. */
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

/*
 * Say what a second run of an insert does, judging only by the table's unique
 * keys.
 */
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

/* Does a comparison test for no rows, as in "(SELECT count(*) ...) = 0"? */
static bool
tests_for_none(A_Expr *test)
{
	return (word_among(clause_operator((Node *) test), "= <=") &&
			(clause_number(test->rexpr) == 0 ||
			 clause_number(test->lexpr) == 0 ||
			 word_among(constant_text(test->rexpr), "f false"))) ||
		   word_among(clause_operator((Node *) test), "<");
}

/*
 * List the parts of a query that may test for absence: NOT, ALL, null tests and
 * counts of zero.
 */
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

/* Is there an IS NULL anywhere in a condition? */
static bool
tests_for_null(Node *condition)
{
	foreach_ptr (NullTest, null_test, clause_collect(condition, T_NullTest))
		if (null_test->nulltesttype == IS_NULL)
			return true;
	return false;
}

/*
 * List the parts of a query that EXCEPT, an anti-join or "HAVING count(*) = 0"
 * subtracts from the result.
 */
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

/*
 * List the RangeVars of the tables that a query tests for the absence of a row,
 * as with NOT EXISTS.  Adding a row to one of them can stop the query's rows.
 */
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
 * Does the insert take its rows from a data-modifying CTE that will not return
 * them again?  Deleted rows are gone.  Inserted or updated rows come again only
 * if that write is repeated, and it then gets a finding of its own.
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
		if (updates == NIL || update_matches_again(linitial(updates)) != SURELY)
			return true;
	}
	return false;
}

/*
 * Is an insert's query certain to give a row?  NULL stands for DEFAULT VALUES.
 */
static bool
gives_a_row(const SelectStmt *select)
{
	return select == NULL ||
		   (select->op == SETOP_NONE && select->fromClause == NIL &&
			select->whereClause == NULL);
}

/*
 * A MERGE inserts only rows that are NOT MATCHED, which is safe to repeat
 * unless the join condition compares no columns.
 */
static InsertRerun
merge_second_run(const MergeStmt *merge, const char **reason)
{
	*reason = "The condition of the MERGE never matches them.";
	return clause_collect(merge->joinCondition, T_ColumnRef) != NIL
			   ? INSERT_HARMLESS
			   : INSERT_DOUBLES;
}

/*
 * Say what a second run of an insert does.  For INSERT_DOUBLES, *reason is set
 * to a sentence that explains why.
 */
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
	if (!IsA(insert, InsertStmt) || reads_no_rows(insert->selectStmt) ||
		fed_by_write(model, step, insert->selectStmt))
		return INSERT_HARMLESS;

	insertion.columns = target_columns(insertion.table, insert->cols);
	insertion.rows = query_rows((SelectStmt *) insert->selectStmt);
	insertion.certain = gives_a_row((SelectStmt *) insert->selectStmt);
	return keys_second_run(&insertion, insert->onConflictClause != NULL,
						   reason);
}
