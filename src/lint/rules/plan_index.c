/*
 * plan_index.c
 *		Building an index, or the index of a key, while writes go on.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/rules/plan.h"

/* An index, apart from its name and its table */
typedef struct IndexShape
{
	const char *create;		/* CREATE [UNIQUE] INDEX */
	const char *definition; /* what follows the table's name */

	/* If it is for a key */
	const char *key_type; /* UNIQUE or PRIMARY KEY */
	const char *key_body; /* all that follows the constraint's name */
	const char *timing;
} IndexShape;

/* A failed build leaves an invalid index, which the next run has to clear. */
static void
build_concurrently(Plan *plan, const Table *table, const char *name,
				   const IndexShape *shape)
{
	plan_sql(plan, STAGE_BUILD, "DROP INDEX CONCURRENTLY IF EXISTS %s;",
			 name_beside(table, name));
	plan_sql(plan, STAGE_BUILD, "%s CONCURRENTLY %s ON %s %s;", shape->create,
			 quote_identifier(name), table_sql(table), shape->definition);
}

/*
 * The key that is being replaced may still have the name, so the index is built
 * under another.  USING INDEX renames it.
 */
static void
build_key(Plan *plan, const Table *table, const char *name,
		  const IndexShape *shape)
{
	const char *index = makeObjectName(name, NULL, "new");

	build_concurrently(plan, table, index, shape);
	plan_sql(plan, STAGE_FINISH,
			 "ALTER TABLE %s ADD CONSTRAINT %s %s USING INDEX %s%s;",
			 table_sql(table), quote_identifier(name), shape->key_type,
			 quote_identifier(index), shape->timing);
}

/* A partitioned table's index stays invalid until its parts are attached. */
static void
declare_on_parent(Plan *plan, const Table *table, const char *name,
				  const IndexShape *shape)
{
	if (shape->key_type != NULL)
		plan_sql(plan, STAGE_FINISH,
				 "ALTER TABLE ONLY %s ADD CONSTRAINT %s %s;", table_sql(table),
				 quote_identifier(name), shape->key_body);
	else
		plan_sql(plan, STAGE_FINISH, "%s %s ON ONLY %s %s;", shape->create,
				 quote_identifier(name), table_sql(table), shape->definition);
}

static void
build_tree(Plan *plan, const Table *table, const char *name,
		   const char *root_name, const IndexShape *shape)
{
	check_stack_depth();

	if (table->partitioned)
	{
		declare_on_parent(plan, table, name, shape);
		foreach_object (Table, child, table->children, OBJECT_TABLE)
		{
			char *part = makeObjectName(child->object.name, root_name, "part");

			build_tree(plan, child, part, root_name, shape);
			plan_sql(plan, STAGE_FINISH, "ALTER INDEX %s ATTACH PARTITION %s;",
					 name_beside(table, name), name_beside(child, part));
		}
	}
	else if (shape->key_type != NULL)
		build_key(plan, table, name, shape);
	else
		build_concurrently(plan, table, name, shape);
}

void
plan_index(Plan *plan, const IndexStmt *statement, const Work *work)
{
	Table *table = find_table(plan->model, statement->relation);
	int end = snippet_name_end(plan->statement, statement->relation->location);
	const char *name =
		statement->idxname ? statement->idxname : work->subject->name;
	IndexShape shape = {
		.create = statement->unique ? "CREATE UNIQUE INDEX" : "CREATE INDEX",
		.definition = snippet_sql(snippet_from(plan->statement, end)),
	};

	build_tree(plan, table, name, name, &shape);
}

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

/* A key's clauses, as CREATE INDEX spells and orders them */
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

/* Beside a column these words are not in the constraint's own node. */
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

static void
require_columns(Plan *plan, const Table *table, const List *names)
{
	ListCell *cell;

	foreach (cell, plan->step->changes)
	{
		const Change *change = lfirst(cell);

		if (change->kind == CHANGE_SET_NOT_NULL &&
			change->object->owner == &table->object &&
			list_member(names, makeString(pstrdup(change->object->name))))
			plan_not_null(plan, table, change->object->name);
	}
}

/* The columns of the index that USING INDEX names, if they are known */
static List *
adopted_columns(Plan *plan, const NewConstraint *key)
{
	TableConstraint *made = (TableConstraint *) plan_created(
		plan, (Node *) key->node, OBJECT_TABCONSTRAINT);
	List *names = NIL;

	if (made != NULL)
		foreach_object (Object, column, made->columns, OBJECT_COLUMN)
			names = lappend(names, makeString(pstrdup(column->name)));
	return names;
}

static void
plan_adopted_index(Plan *plan, const NewConstraint *key)
{
	List *columns = adopted_columns(plan, key);
	const char *sql =
		psprintf("ALTER TABLE %s ADD CONSTRAINT %s %s;", table_sql(key->table),
				 quote_identifier(key->name), snippet_sql(key->body));

	if (columns == NIL)
	{
		plan_advice(plan, "Make each of the index's columns NOT NULL first, by "
						  "way of a validated check.  Then run:");
		plan_advice(plan, "%s", sql);
		return;
	}
	if (key->node->contype == CONSTR_PRIMARY)
		require_columns(plan, key->table, columns);
	plan_sql(plan, STAGE_FINISH, "%s", sql);
}

/* Plan a primary key or a unique constraint. */
void
plan_key(Plan *plan, const NewConstraint *key)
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
		plan_adopted_index(plan, key);
		return;
	}
	if (primary && key->column == NULL)
		require_columns(plan, key->table, columns);
	build_tree(plan, key->table, key->name, key->name, &shape);
}
