/*
 * column_extras.c
 *		Noting that a column has something that the model does not keep.
 *
 * No rule depends on a comment, a grant or extended statistics.  But a fix that
 * replaces the column would lose them.
 */
#include "postgres.h"

#include "lint/ddl/column_extras.h"
#include "lint/model/lookup.h"

/*
 * Set has_extras in a column, if the model has it.  "table" and "name" may be
 * NULL.
 */
void
column_note_extra(Model *model, const Table *table, const char *name)
{
	Column *column = table && name ? find_column(model, table, name) : NULL;

	if (column != NULL)
		column->has_extras = true;
}

void
apply_comment(Model *model, const CommentStmt *statement)
{
	List *names = (List *) statement->object;
	Object *table;

	if (statement->objtype != OBJECT_COLUMN || list_length(names) < 2)
		return;
	table = search_for(model, OBJECT_TABLE,
					   name_of_list(list_delete_last(list_copy(names))));
	if (table != NULL && kind_is_table(table->kind))
		column_note_extra(model, (Table *) table, strVal(llast(names)));
}

void
apply_grant(Model *model, const GrantStmt *statement)
{
	if (statement->targtype != ACL_TARGET_OBJECT ||
		statement->objtype != OBJECT_TABLE)
		return;
	foreach_ptr (RangeVar, relation, statement->objects)
		foreach_ptr (const AccessPriv, privilege, statement->privileges)
			foreach_ptr (Node, name, privilege->cols)
				column_note_extra(model, find_table(model, relation),
								  strVal(name));
}

void
apply_create_statistics(Model *model, const CreateStatsStmt *statement)
{
	Node *relation = linitial(statement->relations);

	if (!IsA(relation, RangeVar))
		return;
	foreach_ptr (const StatsElem, element, statement->exprs)
		column_note_extra(model, find_table(model, (RangeVar *) relation),
						  element->name);
}
