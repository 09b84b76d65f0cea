/*
 * key_without_unique.c
 *		key-without-unique: an idempotency key that nothing keeps unique.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "utils/builtins.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/model/unique_keys.h"
#include "lint/model/volatility.h"
#include "lint/query/clause.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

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

/* Does the column hold idempotency keys, judging by its type or its name? */
static bool
is_key(const Column *column)
{
	ColumnType type = type_base(column->type);

	if (type.array || word_among(type.name, "bool"))
		return false;
	return word_among(type.name, "idemkey") ||
		   named_as_key(column->object.name);
}

/* Remember each new column that holds idempotency keys. */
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
 * Does the server give the column a new value in each insert?  A function that
 * we do not know may well return the tenant.
 */
static bool
differs_on_retry(Model *model, const Column *column)
{
	const char *unknown;

	if (column->default_value == NULL || column->generated)
		return column->identity;
	if (term_volatility(model, column->default_value, &unknown) ==
		PROVOLATILE_VOLATILE)
		return unknown == NULL;
	return column->default_value->kind != TERM_CONSTANT &&
		   word_among(type_base(column->type).name, "timestamp timestamptz");
}

/* Would a retry's row have the same entry in the index as the first row? */
static bool
stops_retries(Model *model, const TableIndex *index, const Column *key)
{
	List *columns = index_key_columns(index);

	foreach_ptr (const Column, column, columns)
		if (column != key && differs_on_retry(model, column))
			return false;
	return list_member_ptr(columns, key);
}

/*
 * Does a unique index stop a retry?  We also accept a foreign key, which makes
 * it a reference to a key that is kept unique elsewhere.
 */
static bool
is_constrained(Model *model, const Table *table, const Column *column)
{
	foreach_ptr (TableIndex, index, table_unique_indexes(table))
		if (stops_retries(model, index, column))
			return true;

	foreach_object (TableConstraint, constraint, table->object.parts,
					OBJECT_TABCONSTRAINT)
		if (constraint->type == CONSTR_FOREIGN &&
			list_member_ptr(constraint->columns, column))
			return true;
	return false;
}

/*
 * Can the table have a unique index that stops a retry?  A partitioned table's
 * must include the partition key, so that must be columns, and not the time.
 */
static bool
can_be_constrained(Model *model, const Table *table)
{
	const ListCell *cell;

	foreach (cell, table->partition_key)
	{
		const Column *column = lfirst(cell);

		if (column == NULL || differs_on_retry(model, column) ||
			word_among(type_base(column->type).name,
					   "date timestamp timestamptz"))
			return false;
	}
	return true;
}

/* Does a unique index have the column, and so seem to stop a retry? */
static bool
is_in_unique_index(const Table *table, const Column *column)
{
	foreach_ptr (TableIndex, index, table_unique_indexes(table))
		if (list_member_ptr(index_key_columns(index), column))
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
		fix_comment(
			&fix,
			"Add UNIQUE (%s) to the definition of %s, with the tenant's column if there is one.",
			column, name);
		if (table->partitioned)
			fix_comment(&fix,
						"It must also have the columns of the partition key.");
		return fix.text.data;
	}

	fix_comment(
		&fix,
		"Add this file to the deploy, with the tenant's column if there is one.");
	fix_no_transaction(&fix);
	fix_prepare_build(&fix, &key->site->migration->script,
					  name_beside(table, index), false);
	fix_sql(&fix, "CREATE UNIQUE INDEX CONCURRENTLY %s ON %s (%s);",
			quote_identifier(index), name, column);
	return fix.text.data;
}

/* Report the key columns that nothing keeps unique. */
static void
key_column_end_deploy(Deploy *deploy, void *state)
{
	foreach_ptr (KeyColumn, key, *(List **) state)
	{
		const Table *table = object_table(&key->column->object);

		if (key->column->object.dropped || table == NULL ||
			table->object.kind != OBJECT_TABLE || table->parent ||
			table->persistence == RELPERSISTENCE_TEMP ||
			is_constrained(deploy->model, table, key->column))
			continue;

		if (!can_be_constrained(deploy->model, table))
		{
			report(
				deploy, key->site, RULE_KEY_WITHOUT_UNIQUE,
				"-- If retries must not add rows here, keep the keys in a table of their own.",
				"No index can stop a repeat of %s, since a unique one must include the partition key, which a retry would not share.",
				object_describe(&key->column->object))
				->is_minor = !is_in_unique_index(table, key->column);
			continue;
		}
		report(
			deploy, key->site, RULE_KEY_WITHOUT_UNIQUE,
			fix_key(deploy, key, table),
			"No unique index stops a repeat of %s by the end of the deploy. Two "
			"concurrent retries both find their key unused, and both insert.",
			object_describe(&key->column->object));
	}
}

const Detector key_without_unique_detector = {
	.state_size = sizeof(List *),
	.step = key_column_step,
	.end_deploy = key_column_end_deploy,
};
