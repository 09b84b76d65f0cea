/*
 * unique_keys.c
 *		The unique keys of a table.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "lint/model/unique_keys.h"

/*
 * List the indexes on which an insert into the table can conflict: its unique
 * indexes and those of its exclusion constraints, and for a partition also
 * those of its partitioned ancestors.
 */
List *
table_unique_indexes(const Table *table)
{
	List *indexes = NIL;

	while (table)
	{
		foreach_object (TableIndex, index, table->object.parts, OBJECT_INDEX)
			if (index->unique)
				indexes = lappend(indexes, index);

		foreach_object (TableConstraint, constraint, table->object.parts,
						OBJECT_TABCONSTRAINT)
			if (constraint->type == CONSTR_EXCLUSION && constraint->index)
				indexes = lappend(indexes, constraint->index);

		table =
			table->parent && table->parent->partitioned ? table->parent : NULL;
	}
	return indexes;
}

/*
 * List the Columns that decide whether two rows conflict in an index.  If the
 * key has an expression, we include every column that the index depends on,
 * since the model does not record which of them the expression uses.
 */
List *
index_key_columns(const TableIndex *index)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, index->columns)
		if (lfirst(cell))
			columns = lappend(columns, lfirst(cell));

	if (list_length(columns) < list_length(index->columns))
		foreach_object (Column, column, index->object.uses, OBJECT_COLUMN)
			columns = list_append_unique_ptr(columns, column);
	return columns;
}

/* Return the columns' quoted names, separated by commas. */
const char *
column_names(List *columns)
{
	StringInfoData names;

	initStringInfo(&names);
	foreach_ptr (Object, object, columns)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 quote_identifier(object->name));
	return names.data;
}

TableConstraint *
table_primary_key(const Table *table)
{
	foreach_object (TableConstraint, key, table->object.parts,
					OBJECT_TABCONSTRAINT)
	{
		if (key->type == CONSTR_PRIMARY)
			return key;
	}
	return NULL;
}

/*
 * Find the unique index on exactly these columns, as a foreign key does.  NIL
 * means the primary key.
 */
TableIndex *
find_key(const Table *table, const List *columns)
{
	const TableConstraint *key =
		columns == NIL ? table_primary_key(table) : NULL;

	if (key != NULL)
		return key->index;
	foreach_object (TableIndex, index,
					columns != NIL ? ((Object *) linitial(columns))->users
								   : NIL,
					OBJECT_INDEX)
	{
		if (index->unique && !index->partial &&
			list_length(index->columns) == list_length(columns) &&
			list_difference_ptr(columns, index->columns) == NIL)
			return index;
	}
	return NULL;
}
