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

/* Return the keyword for an object's kind, as it follows ALTER or DROP. */
const char *
recipe_keyword(const Object *object)
{
	const char *noun = object_noun(object);

	return asc_toupper(noun, strlen(noun));
}

/* Add a recovery directive that says to restore "lost" from a backup. */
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

/*
 * Return the condition that NOT NULL enforces.  For a composite value, IS NOT
 * NULL would test each field.
 */
const char *
not_null_test(const Column *column)
{
	ColumnType type = type_base(column->type);

	return psprintf("%s IS %s NULL", quote_identifier(column->object.name),
					type.user && !type.user->is_enum && !type.array
						? "DISTINCT FROM"
						: "NOT");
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
	fix_sql(fix, "ALTER TABLE %s ADD CONSTRAINT %s CHECK (%s) NOT VALID;",
			table, check, not_null_test(column));

	fix_deploy(fix, "check the old rows while writes go on");
	fix_comment(fix, "idemkey: phase contract");
	fix_comment(fix, "idemkey: backfilled %s.%s", table, name);
	fix_sql(fix, "ALTER TABLE %s VALIDATE CONSTRAINT %s;", table, check);
	fix_sql(fix, "ALTER TABLE %s ALTER COLUMN %s SET NOT NULL;", table, name);
	fix_sql(fix, "ALTER TABLE %s DROP CONSTRAINT %s;", table, check);
}

/* Is the statement an ALTER TABLE whose only subcommand is SET NOT NULL? */
static bool
only_sets_not_null(const Step *step)
{
	const AlterTableStmt *alter = (AlterTableStmt *) step->source->tree;

	return IsA(alter, AlterTableStmt) && list_length(alter->cmds) == 1 &&
		   linitial_node(AlterTableCmd, alter->cmds)->subtype == AT_SetNotNull;
}

/*
 * Return the fix for a step that forbids nulls too early.  recipe_not_null()
 * can replace SET NOT NULL, but not a CHECK constraint or a key.  "step" may be
 * NULL.
 */
const char *
recipe_require(const char *preface, const Column *column, const Step *step)
{
	Fix fix = fix_begin();

	fix_comment(&fix, "%s", preface);
	if (step != NULL && only_sets_not_null(step))
		recipe_not_null(&fix, column);
	else
		fix_comment(&fix, "Then forbid nulls in %s in a later contract file.",
					full_sql_name(&column->object));
	return fix.text.data;
}
