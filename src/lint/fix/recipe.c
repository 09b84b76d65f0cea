/*
 * recipe.c
 *		Recipes: fixes of several deploys that change a schema under old code.
 *
 * docs/expand-contract.md explains why each step is where it is.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "lint/fix/recipe.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/model/type.h"
#include "lint/model/unique_keys.h"

#define BATCH_ROWS 1000

/* Return the keyword for an object's kind, as it follows ALTER or DROP. */
const char *
recipe_keyword(const Object *object)
{
	const char *noun = object_noun(object);

	return asc_toupper(noun, strlen(noun));
}

void
recipe_recovery(Fix *fix, const char *lost)
{
	fix_comment(
		fix,
		"idemkey: recovery restore %s from the backup taken before this deploy",
		lost);
}

/* Write a contract file that drops these Objects. */
void
recipe_drop(Fix *fix, const List *objects)
{
	const Object *first = linitial(objects);

	fix_comment(fix, "idemkey: phase contract");
	if (first->kind == OBJECT_TABLE || first->kind == OBJECT_COLUMN)
		recipe_recovery(fix, list_length(objects) > 1 ? "the data"
													  : full_sql_name(first));
	foreach_ptr (const Object, object, objects)
	{
		if (object->kind == OBJECT_COLUMN)
			fix_sql(fix, "ALTER TABLE %s DROP COLUMN %s;",
					object_sql_name(object->owner),
					quote_identifier(object->name));
		else
			fix_sql(fix, "DROP %s %s;", recipe_keyword(object),
					full_sql_name(object));
	}
}

/* Return the table's primary key column, or NULL unless there is just one. */
static const Object *
batch_key(const Table *table)
{
	const TableConstraint *key = table_primary_key(table);

	return key != NULL && list_length(key->columns) == 1
			   ? linitial(key->columns)
			   : NULL;
}

/*
 * Write a migrate file that runs an UPDATE in batches.  We append a WHERE to
 * "update", or an AND if it has_where.  The keys are read only once, so the
 * loop ends whatever the UPDATE sets, and the keys can be of any type.
 */
void
recipe_batches(Fix *fix, const Script *script, const Table *table,
			   const char *alias, const char *update, bool has_where)
{
	const Object *key = batch_key(table);
	const char *key_name = key != NULL ? quote_identifier(key->name) : "ctid";
	const char *body = psprintf(
		"DECLARE\n"
		"    batch_keys record;\n"
		"BEGIN\n"
		"    FOR batch_keys IN\n"
		"        SELECT array_agg(k) AS list\n"
		"        FROM (SELECT %s AS k, row_number() OVER (ORDER BY %s) AS n FROM %s) AS keys\n"
		"        GROUP BY n / %d\n"
		"    LOOP\n"
		"        %s\n"
		"        %s %s.%s = ANY (batch_keys.list);\n"
		"        COMMIT;\n"
		"    END LOOP;\n"
		"END",
		key_name, key_name, object_sql_name(&table->object), BATCH_ROWS, update,
		has_where ? "AND" : "WHERE", quote_identifier(alias), key_name);
	const char *quote = dollar_quote(body, "batch");

	fix_comment(fix, "idemkey: phase migrate");
	fix_no_transaction(fix, script);
	if (key == NULL)
		fix_comment(
			fix,
			"Use a unique column in place of ctid if there is one: a row that is updated meanwhile moves, and is missed.");
	fix_sql(fix, "DO %s\n%s %s;", quote, body, quote);
}

/*
 * Write the two deploys that make a column NOT NULL without blocking writers.
 */
void
recipe_not_null(Fix *fix, const Column *column)
{
	const Object *owner = column->object.owner;
	const char *table = object_sql_name(owner);
	const char *name = quote_identifier(column->object.name);
	const char *check = quote_identifier(
		makeObjectName(owner->name, column->object.name, "present"));

	fix_deploy(fix,
			   "once all running code sets %s, and the old rows are filled",
			   name);
	fix_comment(fix, "idemkey: phase contract");
	fix_sql(
		fix,
		"ALTER TABLE %s ADD CONSTRAINT %s CHECK (%s IS NOT NULL) NOT VALID;",
		table, check, name);

	fix_deploy(fix, "check the old rows while writes go on");
	fix_comment(fix, "idemkey: phase contract");
	fix_comment(fix, "idemkey: backfilled %s.%s", table, name);
	fix_sql(fix, "ALTER TABLE %s VALIDATE CONSTRAINT %s;", table, check);
	fix_sql(fix, "ALTER TABLE %s ALTER COLUMN %s SET NOT NULL;", table, name);
	fix_sql(fix, "ALTER TABLE %s DROP CONSTRAINT %s;", table, check);
}

/*
 * Write the three deploys that move a column's data to a new column, of the
 * type that the model now has for it.  "convert" adds a cast to the backfill.
 */
void
recipe_replace_column(Fix *fix, const Script *script, const Column *column,
					  const char *old_name, const char *new_name, bool convert)
{
	Object old = column->object;
	const char *table = object_sql_name(old.owner);
	const char *from = quote_identifier(old_name);
	const char *to = quote_identifier(new_name);
	bool typed = column->type.name != NULL;
	const char *type = typed ? type_sql(type_base(column->type)) : "text";

	fix_deploy(fix, "add %s, then deploy code that writes both columns", to);
	fix_comment(fix, "idemkey: phase expand");
	if (!typed)
		fix_comment(fix, "Use the type of %s in place of text.", from);
	else if (!types_equal(column->type, type_base(column->type)))
		fix_comment(fix, "A column of domain %s might rewrite the table.",
					type_sql(column->type));
	fix_sql(fix, "ALTER TABLE %s ADD COLUMN %s %s;", table, to, type);

	fix_deploy(fix, "copy the old rows, then deploy code that uses only %s",
			   to);
	fix_comment(
		fix,
		"Before that code, move any default, NOT NULL, constraints, indexes and views from %s to %s.",
		from, to);
	if (convert)
		fix_comment(fix, "A USING expression goes in place of the cast.");
	recipe_batches(
		fix, script, (Table *) old.owner, old.owner->name,
		psprintf("UPDATE %s SET %s = %s", table, to,
				 convert ? psprintf("CAST(%s AS %s)", from, type) : from),
		false);

	fix_deploy(fix, "once no running code uses %s", from);
	old.name = old_name;
	recipe_drop(fix, list_make1(&old));
}
