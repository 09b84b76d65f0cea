/*
 * rollout_index.c
 *		Building an index, or a key's index, without blocking writers.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/fix/rollout.h"
#include "lint/model/lookup.h"
#include "lint/report/strings.h"

/* An index, apart from its name and its table */
typedef struct IndexShape
{
	const char *create;		/* CREATE [UNIQUE] INDEX */
	const char *definition; /* what follows the table's name */
	bool if_not_exists;

	/* These are set only for the index of a constraint */
	const char *key_type; /* UNIQUE or PRIMARY KEY */
	const char *key_body; /* all that follows the constraint's name */
	const char *timing;
} IndexShape;

/* Add CREATE INDEX CONCURRENTLY for one table, with clean-up for a retry. */
static void
build_concurrently(Rollout *rollout, const Table *table, const char *name,
				   const IndexShape *shape)
{
	const char *words =
		fix_prepare_build(&rollout->stages[STAGE_BUILD], rollout->script,
						  name_beside(table, name), shape->if_not_exists);

	rollout_sql(rollout, STAGE_BUILD, "%s %s %s ON %s %s;", shape->create,
				words, quote_identifier(name), table_sql(table),
				shape->definition);
}

/*
 * Build a key's index, and add the constraint with USING INDEX.  The index gets
 * a temporary name, since a key that is being replaced may still have this one.
 */
static void
build_key(Rollout *rollout, const Table *table, const char *name,
		  const IndexShape *shape)
{
	const char *index = makeObjectName(name, NULL, "new");

	build_concurrently(rollout, table, index, shape);
	rollout_sql(rollout, STAGE_FINISH,
				"ALTER TABLE %s ADD CONSTRAINT %s %s USING INDEX %s%s;",
				table_sql(table), quote_identifier(name), shape->key_type,
				quote_identifier(index), shape->timing);
}

/*
 * Create the index on ONLY a partitioned table.  It stays invalid until each
 * partition's index is attached.
 */
static void
declare_on_parent(Rollout *rollout, const Table *table, const char *name,
				  const IndexShape *shape)
{
	if (shape->key_type != NULL)
		rollout_sql(rollout, STAGE_FINISH,
					"ALTER TABLE ONLY %s ADD CONSTRAINT %s %s;",
					table_sql(table), quote_identifier(name), shape->key_body);
	else
		rollout_sql(rollout, STAGE_FINISH, "%s %s ON ONLY %s %s;",
					shape->create, quote_identifier(name), table_sql(table),
					shape->definition);
}

/* Find the index that a partition has, or is given, for its parent's index. */
static const Object *
partition_index(const Table *partition, const char *parent_name)
{
	foreach_object (TableIndex, index, partition->object.parts, OBJECT_INDEX)
		if (index->parent &&
			strcmp(index->parent->object.name, parent_name) == 0)
			return &index->object;
	return NULL;
}

/*
 * Build an index on a table and its partitions, under the names that the server
 * would choose.  A partition's index from an earlier deploy is only attached.
 */
static void
build_tree(Rollout *rollout, const Table *table, const char *name,
		   const IndexShape *shape)
{
	check_stack_depth();

	if (table->partitioned)
	{
		if (table->children == NIL)
			rollout_advice(
				rollout,
				"Then build the index concurrently on each partition of %s, and attach it.",
				table_sql(table));
		declare_on_parent(rollout, table, name, shape);
		foreach_object (Table, child, table->children, OBJECT_TABLE)
		{
			const Object *part = partition_index(child, name);

			if (part == NULL)
				continue;
			if (object_is_new(rollout->model, part))
				build_tree(rollout, child, part->name, shape);
			rollout_sql(
				rollout, STAGE_FINISH, "ALTER INDEX %s ATTACH PARTITION %s;",
				name_beside(table, name), name_beside(child, part->name));
		}
	}
	else if (shape->key_type != NULL)
		build_key(rollout, table, name, shape);
	else
		build_concurrently(rollout, table, name, shape);
}

/* Add the safe form of CREATE INDEX. */
void
rollout_index(Rollout *rollout, const IndexStmt *statement, const Work *work)
{
	Table *table = find_table(rollout->model, statement->relation);
	int end =
		snippet_name_end(rollout->statement, statement->relation->location);
	const char *name =
		statement->idxname ? statement->idxname : work->subject->name;
	IndexShape shape = {
		.create = statement->unique ? "CREATE UNIQUE INDEX" : "CREATE INDEX",
		.definition = snippet_sql(snippet_from(rollout->statement, end)),
		.if_not_exists = statement->if_not_exists,
	};

	build_tree(rollout, table, name, &shape);
}

/* Quote a List of Strings, and join them with commas. */
static const char *
column_list(const List *names)
{
	List *quoted = NIL;
	ListCell *cell;

	foreach (cell, names)
		quoted =
			lappend(quoted, pstrdup(quote_identifier(strVal(lfirst(cell)))));
	return join_strings(quoted, ", ");
}

/* Write a key's columns and options as CREATE INDEX would have them. */
static const char *
key_definition(const NewConstraint *key, const List *columns)
{
	Snippet options = snippet_after(key->body, "with");
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "(%s)", column_list(columns));
	if (key->node->including != NIL)
		appendStringInfo(sql, " INCLUDE (%s)",
						 column_list(key->node->including));
	if (snippet_has(snippet_after(key->body, "nulls"), 0, "not"))
		appendStringInfoString(sql, " NULLS NOT DISTINCT");
	if (options.count > 0)
		appendStringInfo(sql, " WITH (%s)",
						 snippet_sql(snippet_in_parentheses(options)));
	if (key->node->indexspace != NULL)
		appendStringInfo(sql, " TABLESPACE %s",
						 quote_identifier(key->node->indexspace));
	return sql->data;
}

/*
 * Return a key's DEFERRABLE clause.  We read it from the text, because for a
 * column constraint the parser puts it in separate nodes.
 */
static const char *
key_timing(Snippet body)
{
	int deferrable = snippet_find(body, "deferrable");

	if (snippet_has(snippet_after(body, "initially"), 0, "deferred"))
		return " DEFERRABLE INITIALLY DEFERRED";
	if (deferrable < body.count && !snippet_has(body, deferrable - 1, "not"))
		return " DEFERRABLE";
	return "";
}

/* Add the safe form of SET NOT NULL for those named columns that need it. */
static void
require_columns(Rollout *rollout, const Table *table, const List *names)
{
	foreach_ptr (const Change, change, rollout->step->changes)
		if (change->kind == CHANGE_SET_NOT_NULL &&
			change->object->owner == &table->object &&
			list_member(names, makeString(pstrdup(change->object->name))))
			rollout_not_null(rollout, table, change->object->name);
}

/* The columns of the index that USING INDEX names, if they are known */
static List *
adopted_columns(Rollout *rollout, const NewConstraint *key)
{
	TableConstraint *made = (TableConstraint *) rollout_created(
		rollout, (Node *) key->node, OBJECT_TABCONSTRAINT);
	List *names = NIL;

	if (made != NULL)
		foreach_object (Object, column, made->columns, OBJECT_COLUMN)
			names = lappend(names, makeString(pstrdup(column->name)));
	return names;
}

/* Add the safe form of ADD CONSTRAINT ... USING INDEX. */
static void
rollout_adopted_index(Rollout *rollout, const NewConstraint *key)
{
	List *columns = adopted_columns(rollout, key);
	const char *sql =
		psprintf("ALTER TABLE %s ADD CONSTRAINT %s %s;", table_sql(key->table),
				 quote_identifier(key->name), snippet_sql(key->body));

	if (columns == NIL)
	{
		rollout_advice(rollout,
					   "Make each of the index's columns NOT NULL first, by "
					   "way of a validated check.  Then run:");
		rollout_advice(rollout, "%s", sql);
		return;
	}
	if (key->node->contype == CONSTR_PRIMARY)
		require_columns(rollout, key->table, columns);
	rollout_sql(rollout, STAGE_FINISH, "%s", sql);
}

/* Add the safe form of a primary key or a unique constraint. */
void
rollout_key(Rollout *rollout, const NewConstraint *key)
{
	bool primary = key->node->contype == CONSTR_PRIMARY;
	List *columns = key->column ? list_make1(makeString(pstrdup(key->column)))
								: key->node->keys;
	IndexShape shape = {
		.create = "CREATE UNIQUE INDEX",
		.definition = key_definition(key, columns),
		.key_type = primary ? "PRIMARY KEY" : "UNIQUE",
		.key_body = snippet_sql(key->body),
		.timing = key_timing(key->body),
	};

	if (key->node->indexname != NULL)
	{
		rollout_adopted_index(rollout, key);
		return;
	}
	if (primary && key->column == NULL)
		require_columns(rollout, key->table, columns);
	build_tree(rollout, key->table, key->name, &shape);
}
