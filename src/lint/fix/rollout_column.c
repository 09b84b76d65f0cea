/*
 * rollout_column.c
 *		Adding a column, or changing its type, without a rewrite.
 *
 * A backfill gives existing rows the values that the rewrite would have, and
 * the column's constraints are added after that.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"

#include "lint/fix/recipe.h"
#include "lint/fix/rollout.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/type.h"
#include "lint/model/unique_keys.h"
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

void
rollout_backfill(Rollout *rollout, const Table *table)
{
	const TableConstraint *key = table_primary_key(table);
	Table before = *table;

	if (rollout->assignments == NIL)
		return;

	/*
	 * We cannot batch by a new primary key, which is not yet filled or built.
	 */
	if (key != NULL && object_is_new(rollout->model, &key->object))
		before.object.parts = NIL;
	recipe_batches(&rollout->stages[STAGE_BACKFILL], rollout->script, &before,
				   table->object.name,
				   psprintf("UPDATE %s SET %s", table_sql(table),
							join_strings(rollout->assignments, ", ")),
				   false);
}

/* The parser gives DEFERRABLE and the like as constraints of their own. */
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

static const Constraint *
find_constraint(const NewColumn *added, ConstrType type)
{
	foreach_ptr (Constraint, constraint, added->definition->constraints)
		if (constraint->contype == type)
			return constraint;
	return NULL;
}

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

static void
rollout_numbering(Rollout *rollout, const NewColumn *added)
{
	const char *sequence = name_beside(
		added->table, makeObjectName(added->table->object.name,
									 added->definition->colname, "seq"));

	if (added->column->identity)
		rollout_comment(rollout, STAGE_PREPARE,
						"This stands in for the identity: give it the same "
						"options.");
	rollout_sql(rollout, STAGE_PREPARE, "CREATE SEQUENCE %s OWNED BY %s.%s;",
				sequence, table_sql(added->table), added->name);
	default_then_backfill(
		rollout, added, psprintf("nextval(%s)", quote_literal_cstr(sequence)));
}

/*
 * Replace a generated column by a trigger, since a plain column cannot be made
 * a generated one afterwards.
 */
static void
rollout_generation(Rollout *rollout, const NewColumn *added,
				   const Constraint *generated)
{
	const char *table = table_sql(added->table);
	const char *value = snippet_sql(
		snippet_in_parentheses(clause_at(added, generated->location)));
	const char *name = makeObjectName(added->table->object.name,
									  added->definition->colname, "compute");
	const char *body = psprintf(
		"BEGIN NEW.%s := (SELECT %s FROM (SELECT NEW.*) AS %s); "
		"RETURN NEW; END",
		added->name, value, quote_identifier(added->table->object.name));

	rollout_sql(
		rollout, STAGE_PREPARE,
		"CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql\n    AS %s;",
		name_beside(added->table, name), quote_literal_cstr(body));
	rollout_sql(rollout, STAGE_PREPARE,
				"CREATE TRIGGER %s BEFORE INSERT OR UPDATE ON %s\n"
				"    FOR EACH ROW EXECUTE FUNCTION %s();",
				quote_identifier(name), table, name_beside(added->table, name));
	backfill(rollout, added->name, value);
}

/* Add the column.  Returns true if every row will get a value for it. */
static bool
rollout_values(Rollout *rollout, const NewColumn *added)
{
	const Constraint *generated = find_constraint(added, CONSTR_GENERATED);
	const char *given = default_expression(added);
	const char *add =
		psprintf("ALTER TABLE %s ADD COLUMN %s %s", table_sql(added->table),
				 added->name, column_type(added));
	bool is_volatile = added->rewrite != NULL &&
					   added->rewrite->cause == CAUSE_VOLATILE_DEFAULT;

	if (added->rewrite != NULL &&
		!types_equal(added->column->type, type_base(added->column->type)))
		rollout_comment(
			rollout, STAGE_PREPARE,
			"This is the base type of domain %s.  Give the column the "
			"domain's default, and its constraints as NOT VALID checks.",
			type_sql(added->column->type));

	if (generated != NULL && added->rewrite == NULL)
		rollout_sql(rollout, STAGE_PREPARE, "%s %s;", add,
					snippet_sql(clause_at(added, generated->location)));
	else if (given != NULL && !is_volatile)
		rollout_sql(rollout, STAGE_PREPARE, "%s DEFAULT %s;", add, given);
	else
	{
		rollout_sql(rollout, STAGE_PREPARE, "%s;", add);
		if (generated != NULL)
			rollout_generation(rollout, added, generated);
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

void
rollout_type_change(Rollout *rollout, Table *table, const AlterTableCmd *cmd,
					Snippet command)
{
	const Column *column = find_column(rollout->model, table, cmd->name);
	Snippet using = snippet_after(command, "using");
	const char *old = quote_identifier(cmd->name);
	const char *name = quote_identifier(makeObjectName(cmd->name, NULL, "new"));
	int start = snippet_position(
		command, castNode(ColumnDef, cmd->def)->typeName->location);
	const char *type = snippet_sql(snippet_from(
		snippet_before(command, snippet_find(command, "using")), start));

	if (column == NULL ||
		rollout_command_work(rollout, cmd)->kind != WORK_REWRITE)
	{
		advise_on_dependents(rollout, table, cmd, command);
		return;
	}

	if (!types_equal(column->type, type_base(column->type)))
	{
		rollout_comment(rollout, STAGE_PREPARE,
						"This is the base type of domain %s.", type);
		type = type_sql(type_base(column->type));
	}
	rollout_sql(rollout, STAGE_PREPARE, "ALTER TABLE %s ADD COLUMN %s %s;",
				table_sql(table), name, type);
	rollout_comment(rollout, STAGE_PREPARE,
					"Then deploy code that writes both %s and %s.", old, name);
	backfill(rollout, name, using.count > 0 ? snippet_sql(using) : old);
	rollout_advice(rollout,
				   "Then move any default, NOT NULL, constraints, indexes and "
				   "views from %s to %s, and deploy code that uses only %s.",
				   old, name, name);
	rollout_advice(rollout, "Last, drop %s in a contract file.", old);
}
