/*
 * delete.c
 *		Whether a statement removes every row of a table.
 */
#include "postgres.h"

#include "lint/model/resolver.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"

/* Is a WHERE clause absent or always true, like "1 = 1"? */
static bool
admits_all(Node *where)
{
	ListCell *cell;

	foreach (cell, clause_conjuncts(where))
	{
		bool fails;

		if (!predict_failure(&(Update){.alias = ""}, lfirst(cell), false,
							 &fails) ||
			fails)
			return false;
	}
	return true;
}

/* Does an INSERT in the same statement take the deleted rows? */
static bool
rows_are_moved(const Step *step, const Change *deletion)
{
	List *ctes = query_ctes(step->source->tree);

	foreach_ptr (Change, change, step->changes)
	{
		InsertStmt *insert = (InsertStmt *) change->node;

		if (insert && IsA(insert, InsertStmt) &&
			list_member_ptr(dml_inputs(insert->selectStmt, ctes),
							deletion->node))
			return true;
	}
	return false;
}

/*
 * Is the change a TRUNCATE, or a DELETE of all rows that does not move them
 * elsewhere?
 */
bool
empties_table(const Step *step, const Change *change)
{
	DeleteStmt *delete = (DeleteStmt *) change->node;

	return change->kind == CHANGE_TRUNCATE ||
		   (change->kind == CHANGE_DELETE && IsA(delete, DeleteStmt) &&
			admits_all(delete->whereClause) && !rows_are_moved(step, change));
}
