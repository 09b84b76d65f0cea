/*
 * replace_column.c
 *		The recipes for renaming a column, and for changing its type.
 *
 * Both copy the column to a new one, which must end up with everything that the
 * old one has.  The model keeps enough to write a type, NOT NULL and a constant
 * default again, but not an index, a key or a view.  A column that has any of
 * those gets advice, which names them.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"

#include "lint/fix/batches.h"
#include "lint/fix/recipe.h"
#include "lint/fix/replace_column.h"
#include "lint/fix/snippet.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/report/strings.h"

/*
 * Is "user", which depends on the column, its NOT NULL constraint or the index
 * of one of its keys?  We need not list those separately.
 */
static bool
is_implied(const Column *column, const Object *user)
{
	foreach_object (TableConstraint, constraint, column->object.users,
					OBJECT_TABCONSTRAINT)
		if (constraint->type == CONSTR_NOTNULL
				? user == &constraint->object
				: constraint->type != CONSTR_FOREIGN &&
					  user == (Object *) constraint->index)
			return true;
	return false;
}

/* List, in words, what a copy of the column would need and we cannot write. */
static List *
attachments(const Column *column)
{
	const Table *table = object_table(&column->object);
	List *found = NIL;

	foreach_object (Object, user, column->object.users, OBJECT_ANY)
		if (!is_implied(column, user))
			found = lappend(found, pstrdup(object_describe(user)));
	foreach_object (Object, trigger, table->object.parts, OBJECT_TRIGGER)
		if (!list_member_ptr(column->object.users, trigger))
			found = lappend(
				found, psprintf("any use in %s", object_describe(trigger)));
	if (column->has_extras)
		found = lappend(
			found, "its comment, grants, statistics or place in a publication");
	if (column->generated)
		found = lappend(found, "its expression");
	else if (column->identity)
		found = lappend(found, "its identity");
	else if (column->default_value &&
			 column->default_value->kind != TERM_CONSTANT)
		found = lappend(found, "its default");
	if (table->parent != NULL || table->children != NIL || table->partitioned)
		found = lappend(found, "its part in partitioning or inheritance");
	return found;
}

/* If the recipe cannot be written, add a comment on why, and return true. */
static bool
explain_obstacle(Fix *fix, Model *model, const Script *script,
				 const Column *column)
{
	const Table *table = object_table(&column->object);
	List *attached = attachments(column);
	const char *obstacle = backfill_obstacle(model, script, table);

	if (attached != NIL)
		fix_comment(
			fix,
			"Besides any NOT NULL and default, the new column must take over: %s.",
			join_strings(attached, ", "));
	else if (column->object.assumed || !type_can_be_added(column->type))
		fix_comment(
			fix,
			"Give the new column the full type, and any NOT NULL, default, indexes and keys.");
	else if (obstacle != NULL)
		fix_comment(fix, "%s", obstacle);
	else
		return false;
	return true;
}

/* Write the expand file that adds the new column, with any default. */
static void
add_copy(Fix *fix, const Column *copy)
{
	const char *table = object_sql_name(copy->object.owner);
	const char *name = quote_identifier(copy->object.name);

	fix_comment(fix, "idemkey: phase expand");

	fix_sql(fix, "ALTER TABLE %s ADD COLUMN %s %s;", table, name,
			type_sql(copy->type));
	if (copy->default_value != NULL)
		fix_sql(fix, "ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s;", table,
				name, quote_literal_cstr(copy->default_value->text));
}

/*
 * Write the deploys that set the new column to "value", and add any NOT NULL.
 */
static void
fill_copy(Fix *fix, const Column *copy, const char *value)
{
	const Object *table = copy->object.owner;

	fix_deploy(fix, "copy the old rows");
	fix_batches(fix, (Table *) table, table->name,
				psprintf("UPDATE %s SET %s = %s", object_sql_name(table),
						 quote_identifier(copy->object.name), value),
				false);
	if (copy->not_null)
		recipe_not_null(fix, copy);
}

/*
 * Return the recipe, or else advice, for renaming a column.  The model already
 * has the column under its new name.
 */
const char *
recipe_rename_column(Model *model, const Script *script, const Column *column,
					 const char *old_name)
{
	Object old = column->object;
	const char *from = quote_identifier(old_name);
	const char *to = quote_identifier(column->object.name);
	Fix fix = fix_begin();

	fix_comment(
		&fix,
		"Add %s, and deploy code that writes both columns.  Copy the old rows in batches.  Then move the code to %s, and drop %s in a contract file.",
		to, to, from);
	if (explain_obstacle(&fix, model, script, column))
		return fix.text.data;

	fix = fix_begin();
	fix_deploy(&fix, "add %s, then deploy code that writes both columns", to);
	add_copy(&fix, column);
	fill_copy(&fix, column, from);
	if (column->not_null && column->default_value == NULL)
	{
		fix_deploy(&fix, "once no running code reads %s, let it be left out",
				   from);
		fix_sql(&fix, "ALTER TABLE %s ALTER COLUMN %s DROP NOT NULL;",
				object_sql_name(old.owner), from);
	}

	fix_deploy(&fix, "once all running code uses only %s", to);
	old.name = old_name;
	recipe_drop(&fix, list_make1(&old));
	return fix.text.data;
}

/*
 * Return the expression that gives a column's new values, or NULL unless the
 * step does nothing but change that column's type.  Without USING it is the
 * column itself: an assignment makes the same cast as ALTER TABLE, whereas CAST
 * would cut a long string short.
 */
const char *
retype_conversion(const Step *step, const Column *column)
{
	const AlterTableStmt *statement = (AlterTableStmt *) step->source->tree;
	const AlterTableCmd *command = linitial(statement->cmds);

	if (list_length(statement->cmds) != 1)
		return NULL;
	if (castNode(ColumnDef, command->def)->raw_default == NULL)
		return quote_identifier(column->object.name);
	return snippet_sql(snippet_after(snippet_of(step->source->text), "using"));
}

/*
 * Keep the new column current with a trigger.  The trigger's function keeps the
 * migration's time zone and search path, on which the conversion may depend.
 */
static void
add_trigger(Fix *fix, const Column *copy, const char *name,
			const char *function, const char *conversion)
{
	const Object *table = copy->object.owner;
	const char *body =
		psprintf("#variable_conflict use_column\n"
				 "BEGIN\n"
				 "    NEW.%s := (SELECT %s FROM (SELECT NEW.*) AS %s);\n"
				 "    RETURN NEW;\n"
				 "END",
				 quote_identifier(copy->object.name), conversion,
				 quote_identifier(table->name));
	const char *quote = dollar_quote(body, "copy");

	fix_sql(
		fix,
		"CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql\n"
		"    SET timezone FROM CURRENT SET search_path FROM CURRENT AS %s\n%s %s;",
		function, quote, body, quote);
	fix_sql(fix,
			"CREATE TRIGGER %s BEFORE INSERT OR UPDATE ON %s\n"
			"    FOR EACH ROW EXECUTE FUNCTION %s();",
			name, object_sql_name(table), function);
}

/*
 * Return the recipe, or else advice, for changing a column's type.  The model
 * already has the new type.  "conversion" is from retype_conversion(), and may
 * be NULL.
 */
const char *
recipe_retype_column(Model *model, const Script *script, const Column *column,
					 const char *conversion)
{
	const Table *table = object_table(&column->object);
	const char *name = quote_identifier(column->object.name);
	const char *trigger =
		makeObjectName(table->object.name, column->object.name, "copy");
	const char *function = name_beside(table, trigger);
	Column copy = *column;
	Fix fix = fix_begin();

	copy.object.name = makeObjectName(column->object.name, NULL, "new");
	fix_comment(
		&fix,
		"Add a column of the new type, keep it in step with a trigger, and fill it in batches.  Once all running code accepts that type, drop %s and give the new column its name, in one contract file.",
		name);
	if (explain_obstacle(&fix, model, script, column) || conversion == NULL ||
		find_column(model, table, copy.object.name) != NULL)
		return fix.text.data;

	fix = fix_begin();
	fix_deploy(&fix, "add a column of the new type, and keep it in step");
	add_copy(&fix, &copy);
	add_trigger(&fix, &copy, quote_identifier(trigger), function, conversion);
	fill_copy(&fix, &copy, conversion);

	fix_deploy(
		&fix,
		"once all running code accepts the new type, and names its columns in each INSERT");
	recipe_drop(&fix, list_make1(unconstify(Object *, &column->object)));
	fix_sql(&fix, "ALTER TABLE %s RENAME COLUMN %s TO %s;", table_sql(table),
			quote_identifier(copy.object.name), name);
	fix_sql(&fix, "DROP TRIGGER %s ON %s;", quote_identifier(trigger),
			table_sql(table));
	fix_sql(&fix, "DROP FUNCTION %s();", function);
	return fix.text.data;
}
