/*
 * rollout_column.c
 *		Adding a column without a rewrite, and advice on changing its type.
 *
 * A backfill gives existing rows the values that the rewrite would have, and
 * the column's constraints are added after that.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"

#include "lint/fix/batches.h"
#include "lint/fix/replace_column.h"
#include "lint/fix/rollout.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/type.h"
#include "lint/report/strings.h"

/* The column of an ADD COLUMN */
typedef struct NewColumn
{
	Table *table;
	const ColumnDef *definition;
	const Column *column;
	Snippet command;
	const char *name;	 /* quoted */
	const Work *rewrite; /* the rewrite that it causes, or NULL */
} NewColumn;

/* Add an assignment to the one UPDATE that backfills all the columns. */
static void
backfill(Rollout *rollout, const char *column, const char *value)
{
	rollout->assignments =
		lappend(rollout->assignments, psprintf("%s = %s", column, value));
}

/*
 * Write the UPDATE for the assignments collected so far, batched if possible.
 */
void
rollout_backfill(Rollout *rollout, const Table *table)
{
	const char *obstacle;
	const char *update;

	if (rollout->assignments == NIL)
		return;
	obstacle = backfill_obstacle(rollout->model, rollout->script, table);
	update = psprintf("UPDATE %s SET %s", table_sql(table),
					  join_strings(rollout->assignments, ", "));
	if (obstacle == NULL)
		fix_batches(&rollout->stages[STAGE_BACKFILL], table, table->object.name,
					update, false);
	else
	{
		rollout_sql(rollout, STAGE_BACKFILL, "%s WHERE ...;", update);
		rollout_advice(rollout, "%s", obstacle);
	}
}

/*
 * Is it DEFERRABLE or the like, which the parser makes a separate Constraint?
 */
static bool
is_attribute(const Constraint *constraint)
{
	return constraint->contype >= CONSTR_ATTR_DEFERRABLE;
}

/*
 * Return the clause of the column definition that starts at a location.  It
 * ends where the next clause starts.
 */
static Snippet
clause_at(const NewColumn *added, int location)
{
	const CollateClause *collation = added->definition->collClause;
	int end = PG_INT32_MAX;

	if (collation != NULL && collation->location > location)
		end = collation->location;
	foreach_ptr (const Constraint, next, added->definition->constraints)
		if (next->location > location && !is_attribute(next))
			end = Min(end, next->location);
	return snippet_from(
		snippet_before(added->command, snippet_position(added->command, end)),
		snippet_position(added->command, location));
}

/* Return the new column's first constraint of this type, or NULL. */
static const Constraint *
find_constraint(const NewColumn *added, ConstrType type)
{
	foreach_ptr (Constraint, constraint, added->definition->constraints)
		if (constraint->contype == type)
			return constraint;
	return NULL;
}

/* Return the SQL of the new column's DEFAULT expression, or NULL. */
static const char *
default_expression(const NewColumn *added)
{
	const Constraint *constraint = find_constraint(added, CONSTR_DEFAULT);

	if (constraint == NULL)
		return NULL;
	return snippet_sql(snippet_from(clause_at(added, constraint->location),
									constraint->conname ? 3 : 1));
}

/* Is it a serial or identity column? */
static bool
is_numbered(const NewColumn *added)
{
	return added->rewrite != NULL && added->column->type.user == NULL &&
		   !added->column->generated && default_expression(added) == NULL;
}

/*
 * Return the SQL for the column's type and collation.  That is as written,
 * unless the type itself causes the rewrite, as serial or a domain can.
 */
static const char *
column_type(const NewColumn *added)
{
	const CollateClause *collation = added->definition->collClause;
	ColumnType type = type_base(added->column->type);
	const char *sql;

	type.collation = NULL;
	if (is_numbered(added) || (added->rewrite && added->column->type.user))
		sql = type_sql(type);
	else
		sql = snippet_sql(
			clause_at(added, added->definition->typeName->location));

	if (collation == NULL)
		return sql;
	return psprintf("%s %s", sql,
					snippet_sql(clause_at(added, collation->location)));
}

/* Set a default, which applies only to new rows, and backfill the old rows. */
static void
default_then_backfill(Rollout *rollout, const NewColumn *added,
					  const char *value)
{
	rollout_sql(rollout, STAGE_PREPARE,
				"ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s;",
				table_sql(added->table), added->name, value);
	backfill(rollout, added->name,
			 psprintf("coalesce(%s, %s)", added->name, value));
}

/* Fill a serial or identity column from a new sequence. */
static void
rollout_numbering(Rollout *rollout, const NewColumn *added)
{
	const char *sequence = name_beside(
		added->table, makeObjectName(added->table->object.name,
									 added->definition->colname, "seq"));

	if (added->column->identity)
		rollout_advice(rollout,
					   "Last, drop the default and the sequence, add the "
					   "identity to %s, and set it past the highest value.",
					   added->name);
	rollout_sql(rollout, STAGE_PREPARE,
				"CREATE SEQUENCE %s AS %s OWNED BY %s.%s;", sequence,
				type_sql(added->column->type), table_sql(added->table),
				added->name);
	default_then_backfill(
		rollout, added, psprintf("nextval(%s)", quote_literal_cstr(sequence)));
}

/* Add the column.  Returns true if every row will get a value for it. */
static bool
rollout_values(Rollout *rollout, const NewColumn *added)
{

	const char *given = default_expression(added);
	const char *add =
		psprintf("ALTER TABLE %s ADD COLUMN %s %s", table_sql(added->table),
				 added->name, column_type(added));
	bool is_volatile = added->rewrite != NULL &&
					   added->rewrite->cause == CAUSE_VOLATILE_DEFAULT;

	if (added->rewrite != NULL &&
		!types_equal(added->column->type, type_base(added->column->type)))
		rollout_advice(
			rollout,
			"Only a rewrite can add a column of domain %s, so this uses its base "
			"type.  Give the column the domain's default, and its constraints as "
			"checks.",
			type_sql(added->column->type));

	if (given != NULL && !is_volatile)
		rollout_sql(rollout, STAGE_PREPARE, "%s DEFAULT %s;", add, given);
	else
	{
		rollout_sql(rollout, STAGE_PREPARE, "%s;", add);
		if (added->column->generated)
			rollout_advice(
				rollout,
				"Only a rewrite can add a stored generated column.  Keep %s "
				"current with a trigger, and fill the old rows in batches.",
				added->name);
		else if (given != NULL)
			default_then_backfill(rollout, added, given);
		else if (is_numbered(added))
			rollout_numbering(rollout, added);
		else
			return false;
	}
	return true;
}

/* Add the safe form of ADD COLUMN.  Returns false if it needs none. */
bool
rollout_new_column(Rollout *rollout, Table *table, const AlterTableCmd *cmd,
				   Snippet command)
{
	const ColumnDef *definition = castNode(ColumnDef, cmd->def);
	const Work *work = rollout_command_work(rollout, cmd);
	NewColumn added = {
		.table = table,
		.definition = definition,
		.column = find_column(rollout->model, table, definition->colname),
		.command = command,
		.name = quote_identifier(definition->colname),
		.rewrite = work && work->kind == WORK_REWRITE ? work : NULL,
	};

	/*
	 * No Work normally means no rollout.  The exception is a NOT NULL column
	 * with no default: adding it fails if the table has rows, so it needs a
	 * backfill.
	 */
	if (added.column == NULL ||
		(work == NULL && !(added.column->not_null && added.column->unfilled)))
		return false;

	if (added.column->is_virtual)
	{
		rollout_advice(
			rollout,
			"Add %s without its constraints.  Then add each NOT VALID, and validate it in a later deploy.",
			added.name);
		return true;
	}

	/* If we replaced a domain by its base type, its default is lost too. */
	if (!rollout_values(rollout, &added) && !added.column->unfilled)
		rollout_own_backfill(rollout, table, added.name);
	if (added.column->not_null)
		rollout_not_null(rollout, table, definition->colname);

	foreach_ptr (const Constraint, constraint, definition->constraints)
	{
		ConstrType type = constraint->contype;

		if (type == CONSTR_CHECK || type == CONSTR_FOREIGN ||
			type == CONSTR_PRIMARY || type == CONSTR_UNIQUE)
			rollout_constraint(rollout, table, constraint,
							   clause_at(&added, constraint->location),
							   definition->colname);
	}
	return true;
}

/*
 * Advise on a change of type that needs no rewrite, but that rebuilds an index
 * or validates a constraint.
 */
static void
advise_on_dependents(Rollout *rollout, const Table *table,
					 const AlterTableCmd *cmd, Snippet command)
{
	rollout_advice(rollout,
				   "The rows need no rewrite, only what is on the column.");
	for (int i = 0; i < list_length(rollout->step->work); i++)
	{
		const Work *work = list_nth(rollout->step->work, i);
		const char *subject =
			work->subject ? object_describe(work->subject) : "what uses it";

		if (!command_causes(cmd, work))
			continue;
		if (work->kind == WORK_INDEX)
			rollout_advice(
				rollout,
				"Drop %s concurrently before the change, and build it "
				"concurrently after.",
				subject);
		else
			rollout_advice(
				rollout,
				"Drop %s just before the change, add it back NOT VALID "
				"just after, and validate it in a later deploy.",
				subject);
	}
	rollout_advice(rollout, "The change is then quick: ALTER TABLE %s %s;",
				   table_sql(table), snippet_sql(command));
}

/*
 * Advise on a change of type.  A rewrite comes here only if the statement does
 * more besides, so that the whole recipe cannot replace it.
 */
void
rollout_type_change(Rollout *rollout, Table *table, const AlterTableCmd *cmd,
					Snippet command)
{
	const Column *column = find_column(rollout->model, table, cmd->name);

	if (column == NULL ||
		rollout_command_work(rollout, cmd)->kind != WORK_REWRITE)
		advise_on_dependents(rollout, table, cmd, command);
	else
		fix_sql(&rollout->advice, "%s",
				recipe_retype_column(rollout->model, rollout->script, column,
									 NULL));
}
