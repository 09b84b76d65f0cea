/*
 * plan_constraint.c
 *		Adding a constraint without reading the table under a strong lock.
 *
 * NOT VALID binds new rows at once, and VALIDATE CONSTRAINT reads the old ones
 * under a lock that lets writes go on.  A validated check also spares the
 * server any later scan for what the check implies.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/rules/plan.h"

static void
add_then_validate(Plan *plan, const Table *table, const char *name,
				  const char *body)
{
	plan_sql(plan, STAGE_CONSTRAIN,
			 "ALTER TABLE %s ADD CONSTRAINT %s %s NOT VALID;", table_sql(table),
			 quote_identifier(name), body);
	plan_sql(plan, STAGE_VALIDATE, "ALTER TABLE %s VALIDATE CONSTRAINT %s;",
			 table_sql(table), quote_identifier(name));
}

/* Prove a condition, for a statement that the caller puts in STAGE_FINISH. */
void
plan_proof(Plan *plan, const Table *table, const char *name,
		   const char *condition)
{
	add_then_validate(plan, table, name, psprintf("CHECK (%s)", condition));
	plan_sql(plan, STAGE_TIDY, "ALTER TABLE %s DROP CONSTRAINT %s;",
			 table_sql(table), quote_identifier(name));
}

/* Leave room for filling a column whose values only the application knows. */
void
plan_own_backfill(Plan *plan, const Table *table, const char *column)
{
	plan_comment(
		plan, STAGE_BACKFILL,
		"Once all running code sets %s, give it a value in every old row.",
		column);
	plan_comment(plan, STAGE_CONSTRAIN, "idemkey: backfilled %s.%s",
				 table_sql(table), column);
}

void
plan_not_null(Plan *plan, const Table *table, const char *name)
{
	const Column *column = find_column(plan->model, table, name);
	const char *quoted = quote_identifier(name);

	/* Both SET NOT NULL and a primary key may ask for it. */
	if (list_member_ptr(plan->required, column))
		return;
	plan->required = lappend(plan->required, unconstify(Column *, column));

	if (column->unfilled)
		plan_own_backfill(plan, table, quoted);
	plan_proof(plan, table, makeObjectName(table->object.name, name, "present"),
			   psprintf("%s IS NOT NULL", quoted));
	plan_sql(plan, STAGE_FINISH, "ALTER TABLE %s ALTER COLUMN %s SET NOT NULL;",
			 table_sql(table), quoted);
}

static void
validate_on_leaves(Plan *plan, const Table *table, const char *name,
				   const char *body)
{
	check_stack_depth();

	if (!table->partitioned)
		add_then_validate(plan, table, name, body);
	else
		foreach_object (Table, child, table->children, OBJECT_TABLE)
			validate_on_leaves(plan, child, name, body);
}

/*
 * Before version 18 a partitioned table cannot have a NOT VALID foreign key.
 * On any version it adopts the valid keys that its partitions have.
 */
static void
plan_foreign_key(Plan *plan, const NewConstraint *key)
{
	const char *body = snippet_sql(key->body);

	if (key->column != NULL)
		body = psprintf("FOREIGN KEY (%s) %s", quote_identifier(key->column),
						body);
	validate_on_leaves(plan, key->table, key->name, body);
	if (key->table->partitioned)
		plan_sql(plan, STAGE_FINISH, "ALTER TABLE %s ADD CONSTRAINT %s %s;",
				 table_sql(key->table), quote_identifier(key->name), body);
}

static void
advise_on_exclusion(Plan *plan, const NewConstraint *exclusion)
{
	plan_advice(plan,
				"Constraint %s can neither be built concurrently nor adopt an "
				"index.",
				quote_identifier(exclusion->name));
	plan_advice(plan,
				"Add it while %s can be out of use, or to an empty copy that "
				"is then filled and swapped in.",
				table_sql(exclusion->table));
}

static bool
is_temporal_key(Snippet body)
{
	Snippet columns = snippet_in_parentheses(body);

	return snippet_has(snippet_after(columns, "without"), 0, "overlaps");
}

static const char *
constraint_name(const Plan *plan, const Table *table, const Constraint *node,
				const char *column)
{
	Object *made = plan_created(plan, (Node *) node, OBJECT_TABCONSTRAINT);

	if (node->conname != NULL)
		return node->conname;
	return made ? made->name
				: makeObjectName(table->object.name, column, "key");
}

/* Plan a table constraint, or one that is written beside the given column. */
void
plan_constraint(Plan *plan, Table *table, const Constraint *node,
				Snippet clause, const char *column)
{
	NewConstraint constraint = {
		.table = table,
		.node = node,
		.name = constraint_name(plan, table, node, column),
		.body = snippet_from(clause, node->conname ? 2 : 0),
		.column = column,
	};

	switch (node->contype)
	{
		case CONSTR_FOREIGN:
			plan_foreign_key(plan, &constraint);
			break;
		case CONSTR_EXCLUSION:
			advise_on_exclusion(plan, &constraint);
			break;
		case CONSTR_PRIMARY:
		case CONSTR_UNIQUE:
			if (is_temporal_key(constraint.body))
				advise_on_exclusion(plan, &constraint);
			else
				plan_key(plan, &constraint);
			break;
		default:
			add_then_validate(plan, table, constraint.name,
							  snippet_sql(constraint.body));
			break;
	}
}
