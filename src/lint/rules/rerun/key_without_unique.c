/*
 * key_without_unique.c
 *		key-without-unique: an idempotency key that nothing keeps unique.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "utils/builtins.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/type.h"
#include "lint/model/unique_keys.h"
#include "lint/query/clause.h"
#include "lint/report/memo.h"
#include "lint/rules/checks.h"

typedef struct KeyColumn
{
	const Column *column;
	Site *site;
} KeyColumn;

/* Does the name end in "idempotency key" or the like, in any style of case? */
static bool
named_as_key(const char *name)
{
	char letters[NAMEDATALEN];
	const char *tail;
	int length = 0;

	for (; *name && length < NAMEDATALEN - 1; name++)
		if (!strchr("_- ", *name))
			letters[length++] = pg_ascii_tolower(*name);
	letters[length] = '\0';

	tail = strstr(letters, "idem");
	return word_among(tail, "idemkey idempotencykey idempotencekey "
							"idempotentkey idempotencytoken idempotencetoken "
							"idempotencyid");
}

static bool
is_key(const Column *column)
{
	ColumnType type = type_base(column->type);

	if (type.array || word_among(type.name, "bool"))
		return false;
	return word_among(type.name, "idemkey") ||
		   named_as_key(column->object.name);
}

static void
key_column_step(Deploy *deploy, const Step *step, void *state)
{
	List **keys = state;

	foreach_ptr (Change, change, step->changes)
	{
		KeyColumn *key;

		if (change->kind != CHANGE_CREATE ||
			change->object->kind != OBJECT_COLUMN ||
			!is_key((Column *) change->object))
			continue;

		key = arena_alloc(&deploy->arena, sizeof(KeyColumn));
		*key = (KeyColumn){(Column *) change->object, current_site(deploy)};
		*keys = memo_append(deploy, *keys, key);
	}
}

/*
 * Is the column in a unique index?  We also accept a foreign key, which makes
 * it a reference to a key that is kept unique elsewhere.
 */
static bool
is_constrained(const Table *table, const Column *column)
{
	foreach_ptr (TableIndex, index, table_unique_indexes(table))
		if (list_member_ptr(index_key_columns(index), column))
			return true;

	foreach_object (TableConstraint, constraint, table->object.parts,
					OBJECT_TABCONSTRAINT)
		if (constraint->type == CONSTR_FOREIGN &&
			list_member_ptr(constraint->columns, column))
			return true;
	return false;
}

static const char *
fix_key(const Deploy *deploy, const KeyColumn *key, const Table *table)
{
	const char *column = quote_identifier(key->column->object.name);
	const char *name = object_sql_name(&table->object);
	const char *index =
		makeObjectName(table->object.name, key->column->object.name, "key");
	Fix fix = fix_begin();

	if (table->partitioned || object_is_new(deploy->model, &table->object))
	{
		fix_comment(&fix, "Add this to the definition of %s, with %s:", name,
					table->partitioned ? "the columns of its partition key"
									   : "the tenant's column if there is one");
		fix_comment(&fix, "UNIQUE (%s)", column);
		return fix.text.data;
	}

	fix_no_transaction(&fix, &key->site->migration->script);
	fix_sql(&fix, "ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s %s;", name,
			column, type_sql(key->column->type));
	fix_sql(
		&fix, "DROP INDEX CONCURRENTLY IF EXISTS %s;",
		quote_qualified_identifier(strcmp(table->object.owner->name, "public")
									   ? table->object.owner->name
									   : NULL,
								   index));
	fix_sql(&fix, "CREATE UNIQUE INDEX CONCURRENTLY %s ON %s (%s);",
			quote_identifier(index), name, column);
	return fix.text.data;
}

static void
key_column_end_deploy(Deploy *deploy, void *state)
{
	foreach_ptr (KeyColumn, key, *(List **) state)
	{
		const Table *table = object_table(&key->column->object);

		if (key->column->object.dropped || table == NULL ||
			table->object.kind != OBJECT_TABLE || table->parent ||
			table->persistence == RELPERSISTENCE_TEMP ||
			is_constrained(table, key->column))
			continue;

		report(
			deploy, key->site, RULE_KEY_WITHOUT_UNIQUE,
			fix_key(deploy, key, table),
			"No unique index covers %s by the end of the deploy. Two "
			"concurrent retries both find their key unused, and both insert.",
			object_describe(&key->column->object));
	}
}

const Check key_without_unique_check = {
	.state_size = sizeof(List *),
	.step = key_column_step,
	.end_deploy = key_column_end_deploy,
};
