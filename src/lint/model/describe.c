/*
 * describe.c
 *		Naming objects in messages and in SQL.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/model/describe.h"
#include "lint/model/lookup.h"

/* Return the noun for an object's kind, which is also the keyword in DROP. */
const char *
object_noun(const Object *object)
{
	switch (object->kind)
	{
		case OBJECT_AGGREGATE:
			return "aggregate";
		case OBJECT_COLUMN:
			return "column";
		case OBJECT_DEFAULT:
			return "default";
		case OBJECT_DOMAIN:
			return "domain";
		case OBJECT_DOMCONSTRAINT:
		case OBJECT_TABCONSTRAINT:
			return "constraint";
		case OBJECT_EXTENSION:
			return "extension";
		case OBJECT_FOREIGN_TABLE:
			return "foreign table";
		case OBJECT_FUNCTION:
			return "function";
		case OBJECT_INDEX:
			return "index";
		case OBJECT_MATVIEW:
			return "materialized view";
		case OBJECT_POLICY:
			return "policy";
		case OBJECT_PROCEDURE:
			return "procedure";
		case OBJECT_RULE:
			return "rule";
		case OBJECT_SCHEMA:
			return "schema";
		case OBJECT_SEQUENCE:
			return "sequence";
		case OBJECT_TABLE:
			return "table";
		case OBJECT_TRIGGER:
			return "trigger";
		case OBJECT_TYPE:
			return "type";
		case OBJECT_VIEW:
			return "view";
		default:
			elog(ERROR, "unexpected object kind %d", (int) object->kind);
	}
}

/*
 * Return an object's quoted name, qualified by its schema unless that is public
 * or pg_temp.
 */
const char *
object_sql_name(const Object *object)
{
	const Object *schema = name_container(object->kind, object->owner);

	if (schema == NULL || schema->kind != OBJECT_SCHEMA ||
		strcmp(schema->name, "public") == 0 ||
		strcmp(schema->name, "pg_temp") == 0)
		return quote_identifier(object->name);
	return quote_qualified_identifier(schema->name, object->name);
}

/*
 * Describe an object, as in "column orders.note" or "trigger audit on orders".
 */
const char *
object_describe(const Object *object)
{
	const Object *owner = object->owner;

	if (object->kind == OBJECT_DEFAULT)
		return psprintf("the default of %s", object_describe(owner));
	if (object->kind == OBJECT_COLUMN)
		return psprintf("column %s.%s", object_sql_name(owner),
						object_sql_name(object));
	if (owner != NULL && owner->kind != OBJECT_SCHEMA &&
		object->kind != OBJECT_INDEX)
		return psprintf("%s %s on %s", object_noun(object),
						object_sql_name(object), object_sql_name(owner));
	return psprintf("%s %s", object_noun(object), object_sql_name(object));
}

/* Describe a table, with its size if that is known. */
const char *
table_describe_sized(const Table *table)
{
	const char *name = object_describe(&table->object);
	TableSize size = table_size(table);
	const char *bytes = "";

	if (!size.is_known)
		return name;
	if (size.bytes > 0)
		bytes =
			psprintf(", %s", TextDatumGetCString(DirectFunctionCall1(
								 pg_size_pretty, Int64GetDatum(size.bytes))));
	return psprintf("%s (about %.0f row%s%s)", name, size.rows,
					size.rows == 1 ? "" : "s", bytes);
}

const char *
table_sql(const Table *table)
{
	return object_sql_name(&table->object);
}

/* Quote a name, qualified by the table's schema if the table's own name is. */
const char *
name_beside(const Table *table, const char *name)
{
	const char *qualified = table_sql(table);
	size_t prefix =
		strlen(qualified) - strlen(quote_identifier(table->object.name));

	return psprintf("%.*s%s", (int) prefix, qualified, quote_identifier(name));
}
