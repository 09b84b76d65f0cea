/*
 * rollout_constraint.c
 *		Adding a constraint without scanning the table under a strong lock.
 *
 * NOT VALID applies to new rows at once, and VALIDATE CONSTRAINT scans the old
 * ones under a lock that allows writes.  A validated CHECK constraint also lets
 * the server skip any later scan for something that the constraint implies.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/fix/recipe.h"
#include "lint/fix/rollout.h"
#include "lint/model/lookup.h"

/* Add a constraint NOT VALID, and validate it in a later stage. */
static void
add_then_validate(Rollout *rollout, const Table *table, const char *name,
				  const char *body)
{
	rollout_sql(rollout, STAGE_CONSTRAIN,
				"ALTER TABLE %s ADD CONSTRAINT %s %s NOT VALID;",
				table_sql(table), quote_identifier(name), body);
	rollout_sql(rollout, STAGE_VALIDATE,
				"ALTER TABLE %s VALIDATE CONSTRAINT %s;", table_sql(table),
				quote_identifier(name));
}

/*
 * Add and validate a temporary CHECK constraint, so that a statement which the
 * caller puts in STAGE_FINISH needs no scan.
 */
void
rollout_proof(Rollout *rollout, const Table *table, const char *name,
			  const char *condition)
{
	add_then_validate(rollout, table, name, psprintf("CHECK (%s)", condition));
	rollout_sql(rollout, STAGE_TIDY, "ALTER TABLE %s DROP CONSTRAINT %s;",
				table_sql(table), quote_identifier(name));
}

/*
 * Tell the user to backfill a column whose values only the application knows.
 */
void
rollout_own_backfill(Rollout *rollout, const Table *table, const char *column)
{
	rollout_comment(
		rollout, STAGE_BACKFILL,
		"Once all running code sets %s, give it a value in every old row.",
		column);
	rollout_comment(rollout, STAGE_CONSTRAIN, "idemkey: backfilled %s.%s",
					table_sql(table), column);
}

/* Add the safe form of SET NOT NULL: first validate an equivalent CHECK. */
void
rollout_not_null(Rollout *rollout, const Table *table, const char *name)
{
	const Column *column = find_column(rollout->model, table, name);
	const char *quoted = quote_identifier(name);

	/* Both SET NOT NULL and a primary key may ask for it. */
	if (list_member_ptr(rollout->required, column))
		return;
	rollout->required =
		lappend(rollout->required, unconstify(Column *, column));

	if (column->unfilled)
		rollout_own_backfill(rollout, table, quoted);
	rollout_proof(rollout, table,
				  makeObjectName(table->object.name, name, "present"),
				  not_null_test(column));
	rollout_sql(rollout, STAGE_FINISH,
				"ALTER TABLE %s ALTER COLUMN %s SET NOT NULL;",
				table_sql(table), quoted);
}

/* Call add_then_validate() for a table, or for each of its leaf partitions. */
static void
validate_on_leaves(Rollout *rollout, const Table *table, const char *name,
				   const char *body)
{
	check_stack_depth();

	if (!table->partitioned)
		add_then_validate(rollout, table, name, body);
	else
		foreach_object (Table, child, table->children, OBJECT_TABLE)
			validate_on_leaves(rollout, child, name, body);
}

/*
 * Add a foreign key.  Before PostgreSQL 18 a partitioned table cannot have a
 * NOT VALID one, so we validate a key on each partition, and the parent's key
 * then adopts those.
 */
static void
rollout_foreign_key(Rollout *rollout, const NewConstraint *key)
{
	const char *body = snippet_sql(key->body);

	if (key->column != NULL)
		body = psprintf("FOREIGN KEY (%s) %s", quote_identifier(key->column),
						body);
	validate_on_leaves(rollout, key->table, key->name, body);
	if (key->table->partitioned)
		rollout_sql(rollout, STAGE_FINISH,
					"ALTER TABLE %s ADD CONSTRAINT %s %s;",
					table_sql(key->table), quote_identifier(key->name), body);
}

/* Advise on an exclusion constraint or temporal key, which has no safe form. */
static void
advise_on_exclusion(Rollout *rollout, const NewConstraint *exclusion)
{
	rollout_advice(
		rollout,
		"Constraint %s can neither be built concurrently nor adopt an "
		"index.",
		quote_identifier(exclusion->name));
	rollout_advice(
		rollout,
		"Add it while %s can be out of use, or to an empty copy that "
		"is then filled and swapped in.",
		table_sql(exclusion->table));
}

/* Does the key's column list have WITHOUT OVERLAPS? */
static bool
is_temporal_key(Snippet body)
{
	Snippet columns = snippet_in_parentheses(body);

	return snippet_has(snippet_after(columns, "without"), 0, "overlaps");
}

/* Return a constraint's given name, or else the one the server would choose. */
static const char *
constraint_name(const Rollout *rollout, const Table *table,
				const Constraint *node, const char *column)
{
	Object *made =
		rollout_created(rollout, (Node *) node, OBJECT_TABCONSTRAINT);

	if (node->conname != NULL)
		return node->conname;
	return made ? made->name
				: makeObjectName(table->object.name, column, "key");
}

/*
 * Add the safe form of a constraint.  "column" is NULL for a table constraint.
 */
void
rollout_constraint(Rollout *rollout, Table *table, const Constraint *node,
				   Snippet clause, const char *column)
{
	NewConstraint constraint = {
		.table = table,
		.node = node,
		.name = constraint_name(rollout, table, node, column),
		.body = snippet_from(clause, node->conname ? 2 : 0),
		.column = column,
	};

	switch (node->contype)
	{
		case CONSTR_FOREIGN:
			rollout_foreign_key(rollout, &constraint);
			break;
		case CONSTR_EXCLUSION:
			advise_on_exclusion(rollout, &constraint);
			break;
		case CONSTR_PRIMARY:
		case CONSTR_UNIQUE:
			if (is_temporal_key(constraint.body))
				advise_on_exclusion(rollout, &constraint);
			else
				rollout_key(rollout, &constraint);
			break;
		default:
			add_then_validate(rollout, table, constraint.name,
							  snippet_sql(constraint.body));
			break;
	}
}
