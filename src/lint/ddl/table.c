/*
 * table.c
 *		CREATE TABLE, and the statements that make a table or view of a query.
 */
#include "postgres.h"

#include "catalog/pg_class.h"

#include "lint/ddl/column.h"
#include "lint/ddl/create.h"
#include "lint/ddl/index.h"
#include "lint/ddl/partition.h"
#include "lint/ddl/run_query.h"
#include "lint/ddl/session.h"
#include "lint/ddl/stored_query.h"
#include "lint/ddl/table.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"

/* Create a table or view.  Returns NULL if creation_skipped(). */
static Table *
create_relation(Model *model, ObjectType kind, const RangeVar *relation,
				void *node, bool if_not_exists)
{
	Object *schema = schema_to_create_in(model, name_of_relation(relation));
	Table *table;

	if (creation_skipped(model,
						 find_relation_in(model, schema, relation->relname),
						 if_not_exists))
		return NULL;
	table = note_creation(model, kind, schema, relation->relname, node,
						  if_not_exists);
	table->persistence = strcmp(schema->name, "pg_temp") == 0
							 ? RELPERSISTENCE_TEMP
							 : relation->relpersistence;
	return table;
}

/* Set a new table's access method and tablespace.  NULL means the default. */
static void
set_storage(Model *model, Table *table, const char *access_method,
			const char *tablespace)
{
	table->access_method =
		access_method != NULL ? model_string(model, access_method) : "heap";
	table->tablespace =
		tablespace != NULL ? model_string(model, tablespace) : "pg_default";
}

/*
 * Copy columns, checks and indexes from another table, for LIKE or inheritance.
 * "options" is a mask of CREATE_TABLE_LIKE_ flags.
 */
void
table_copy_parts(Model *model, Table *table, const Table *source,
				 bits32 options)
{
	table->more_columns |= source->more_columns;
	foreach_object (Column, column, source->object.parts, OBJECT_COLUMN)
		column_copy(model, table, column,
					(options & CREATE_TABLE_LIKE_DEFAULTS) != 0);

	foreach_object (TableConstraint, constraint, source->object.parts,
					OBJECT_TABCONSTRAINT)
	{
		if (constraint->type == CONSTR_CHECK &&
			(options & CREATE_TABLE_LIKE_CONSTRAINTS))
			constraint_copy(model, table, constraint);
	}
	foreach_object (TableIndex, index, source->object.parts, OBJECT_INDEX)
	{
		if (options & CREATE_TABLE_LIKE_INDEXES)
			index_copy(model, table, index);
	}
}

/*
 * Create the columns and constraints of CREATE TABLE.  "sources" is parallel to
 * "elements", and has the source table for each LIKE clause.
 */
static void
define_elements(Model *model, Table *table, const List *elements,
				const List *sources)
{
	const ListCell *cell;
	const ListCell *source;

	forboth (cell, elements, source, sources)
	{
		TableLikeClause *like = lfirst(cell);

		if (IsA(lfirst(cell), ColumnDef))
			column_define(model, table, lfirst(cell), true);
		else if (IsA(like, TableLikeClause))
			table_copy_parts(model, table, lfirst(source), like->options);
	}

	/* A constraint can name a column that comes after it. */
	foreach (cell, elements)
	{
		ColumnDef *definition = lfirst(cell);

		if (IsA(definition, ColumnDef))
			column_constrain(model,
							 find_column(model, table, definition->colname),
							 definition, ROWS_NONE);
		else if (IsA(lfirst(cell), Constraint))
			constraint_add(model, table, lfirst(cell), NULL, ROWS_NONE);
	}
}

static void
define_partitioning(Model *model, Table *table,
					const PartitionSpec *specification)
{
	ListCell *cell;

	table->partitioned = true;
	foreach (cell, specification->partParams)
	{
		const char *name = lfirst_node(PartitionElem, cell)->name;

		table->partition_key =
			model_append(model, table->partition_key,
						 name != NULL ? ensure_part(model, OBJECT_COLUMN,
													&table->object, name)
									  : NULL);
	}
}

void
apply_create_table(Model *model, CreateStmt *statement, ObjectType kind)
{
	List *parents = NIL;
	List *sources = NIL;
	Table *table;

	/* Resolve these before creating the table, which may hide one of them. */
	foreach_ptr (RangeVar, relation, statement->inhRelations)
		parents = lappend(parents, ensure_table(model, relation));
	foreach_ptr (TableLikeClause, like, statement->tableElts)
		sources = lappend(sources, IsA(like, TableLikeClause)
									   ? ensure_table(model, like->relation)
									   : NULL);

	table = create_relation(model, kind, statement->relation, statement,
							statement->if_not_exists);
	if (table == NULL)
		return;
	set_storage(model, table, statement->accessMethod,
				statement->tablespacename);
	table->more_columns = statement->ofTypename != NULL;

	foreach_object (Table, parent, parents, OBJECT_ANY)
	{
		if (statement->partbound != NULL)
			partition_create(model, table, parent, statement);
		else
		{
			lock_table(model, parent, ShareUpdateExclusiveLock);
			table_copy_parts(model, table, parent,
							 CREATE_TABLE_LIKE_DEFAULTS |
								 CREATE_TABLE_LIKE_CONSTRAINTS);
			table_inherit(model, table, parent);
		}
	}
	define_elements(model, table, statement->tableElts, sources);
	if (statement->partspec != NULL)
		define_partitioning(model, table, statement->partspec);
}

/* CREATE TABLE AS, SELECT INTO and CREATE MATERIALIZED VIEW */
void
apply_create_as(Model *model, Node *statement, ObjectType kind,
				IntoClause *into, Node *query, bool if_not_exists)
{
	Table *table =
		create_relation(model, kind, into->rel, statement, if_not_exists);

	if (table == NULL)
		return;
	set_storage(model, table, into->accessMethod, into->tableSpaceName);
	table->more_columns = true;
	if (!IsA(query, SelectStmt))
		return;

	query_define_columns(model, table, query, into->colNames);
	if (kind == OBJECT_MATVIEW)
		query_depend(model, &table->object, query, NULL);
	if (!into->skipData)
	{
		query_run(model, query);
		table->held_rows = model->step->work != NIL;
	}
}

void
apply_create_view(Model *model, ViewStmt *statement)
{
	Object *schema =
		schema_to_create_in(model, name_of_relation(statement->view));
	Table *view =
		(Table *) find_relation_in(model, schema, statement->view->relname);

	if (statement->replace && view != NULL && kind_is_table(view->object.kind))
	{
		lock_table(model, view, AccessExclusiveLock);
		note_change(model, CHANGE_REPLACE, view, statement);
		object_use_nothing(&view->object);
		view->object.kind = OBJECT_VIEW;
		view->object.assumed = false;
	}
	else if (statement->replace)
		view = note_creation(model, OBJECT_VIEW, schema,
							 statement->view->relname, statement, true);
	else
		view = create_relation(model, OBJECT_VIEW, statement->view, statement,
							   false);

	if (view != NULL)
	{
		query_depend(model, &view->object, statement->query, NULL);
		query_define_columns(model, view, statement->query, statement->aliases);
	}
}
