/*
 * blocking_fix.c
 *		What to write instead of a statement that blocks.
 *
 * The fix stands for the whole statement, so it deals with every part that
 * blocks, and not only with the one that the message names.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/rules/blocking_fix.h"
#include "lint/rules/plan.h"

static void
advise_on_copy(Plan *plan, const Table *table)
{
	plan_advice(plan, "No form of this lets writes go on.");
	plan_advice(
		plan,
		"Run it while %s can be out of use, or make a copy as it "
		"should be, keep that in step with a trigger, and swap the two.",
		table_sql(table));
}

static bool
is_key(ConstrType type)
{
	return type == CONSTR_PRIMARY || type == CONSTR_UNIQUE;
}

/* The type of the constraint that a command drops; CONSTR_NULL if unknown */
static ConstrType
dropped_type(const Plan *plan, const AlterTableCmd *cmd)
{
	ListCell *cell;

	foreach (cell, plan->step->changes)
	{
		const Change *change = lfirst(cell);

		if (change->kind == CHANGE_DROP && change->node == (const Node *) cmd)
			return ((const TableConstraint *) change->object)->type;
	}
	return CONSTR_NULL;
}

/* The constraint that the statement adds in place of a dropped one, if any */
static const Constraint *
successor(const Plan *plan, const AlterTableStmt *statement,
		  const AlterTableCmd *drop)
{
	ConstrType type = dropped_type(plan, drop);
	const Constraint *similar = NULL;
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *cmd = lfirst(cell);
		const Constraint *added = (const Constraint *) cmd->def;

		if (cmd->subtype != AT_AddConstraint)
			continue;
		if (added->conname != NULL && strcmp(added->conname, drop->name) == 0)
			return added;
		if (type == CONSTR_NULL || type == added->contype)
			similar = added;
	}
	return similar;
}

/*
 * A constraint is dropped in the deploy that adds its successor.  Whatever else
 * takes something away from old code has no place in these deploys.
 */
static void
plan_quick_command(Plan *plan, const AlterTableStmt *statement,
				   const AlterTableCmd *cmd, const char *sql)
{
	bool drops_constraint = cmd->subtype == AT_DropConstraint;
	const Constraint *next =
		drops_constraint ? successor(plan, statement, cmd) : NULL;

	if (next != NULL)
		plan_sql(plan, is_key(next->contype) ? STAGE_RELEASE : STAGE_PREPARE,
				 "%s", sql);
	else if (drops_constraint || cmd->subtype == AT_DropColumn ||
			 cmd->subtype == AT_AlterColumnType ||
			 (cmd->subtype == AT_ColumnDefault && cmd->def == NULL))
		plan_advice(plan, "Separately: %s", sql);
	else if (cmd->subtype == AT_SetNotNull)
		plan_sql(plan, STAGE_FINISH, "%s", sql);
	else
		plan_sql(plan, STAGE_PREPARE, "%s", sql);
}

/* Plan one command of ALTER TABLE.  Return false if it is fine as it is. */
static bool
plan_slow_command(Plan *plan, Table *table, const AlterTableCmd *cmd,
				  Snippet command)
{
	const Constraint *constraint = (const Constraint *) cmd->def;

	if (cmd->subtype == AT_AddColumn)
		return plan_new_column(plan, table, cmd, command);
	if (plan_command_work(plan, cmd) == NULL)
		return false;

	switch (cmd->subtype)
	{
		case AT_AlterColumnType:
			plan_type_change(plan, table, cmd, command);
			break;
		case AT_AddConstraint:
			plan_constraint(plan, table, constraint, snippet_from(command, 1),
							NULL);
			break;
		case AT_DetachPartition:
			plan_advice(
				plan,
				"Drop each foreign key that points at %s just before this, add it back NOT VALID just after, and validate it in a later deploy.",
				table_sql(table));
			break;
		case AT_SetNotNull:
			plan_not_null(plan, table, cmd->name);
			break;
		case AT_ValidateConstraint:
			plan_sql(plan, STAGE_VALIDATE, "ALTER TABLE %s %s;",
					 table_sql(table), snippet_sql(command));
			break;
		default:
			advise_on_copy(plan, table);
			break;
	}
	return true;
}

static void
plan_alter_table(Plan *plan, const AlterTableStmt *statement, const Work *work)
{
	Table *table = find_table(plan->model, statement->relation);
	int start =
		snippet_name_end(plan->statement, statement->relation->location);
	const char *head = snippet_sql(snippet_before(plan->statement, start));
	Snippet rest = snippet_from(plan->statement, start);
	const AlterTableCmd *first = linitial(statement->cmds);
	ListCell *cell;

	if (table == NULL)
	{
		advise_on_copy(plan, work->table);
		return;
	}
	if (first->subtype == AT_AttachPartition)
	{
		plan_partition(plan, table, castNode(PartitionCmd, first->def)->bound);
		return;
	}

	foreach (cell, statement->cmds)
	{
		Snippet command = snippet_before(rest, snippet_find(rest, ","));

		CHECK_FOR_INTERRUPTS();
		if (!plan_slow_command(plan, table, lfirst(cell), command))
			plan_quick_command(plan, statement, lfirst(cell),
							   psprintf("%s %s;", head, snippet_sql(command)));
		rest = snippet_from(rest, command.count + 1);
	}
	plan_backfill(plan, table);
}

/* Put CONCURRENTLY in at a position of the statement. */
static void
plan_concurrently(Plan *plan, Stage stage, int position)
{
	plan_sql(plan, stage, "%s CONCURRENTLY %s;",
			 snippet_sql(snippet_before(plan->statement, position)),
			 snippet_sql(snippet_from(plan->statement, position)));
}

static void
plan_reindex(Plan *plan)
{
	bool has_options = snippet_has(plan->statement, 1, "(");

	plan_concurrently(plan, STAGE_BUILD,
					  has_options ? snippet_find(plan->statement, ")") + 2 : 2);
}

static void
plan_refresh(Plan *plan, const Table *view)
{
	plan_comment(plan, STAGE_PREPARE,
				 "This needs %s to be populated, and to have a unique index on "
				 "plain columns.",
				 table_sql(view));
	plan_concurrently(plan, STAGE_PREPARE,
					  snippet_find(plan->statement, "view") + 1);
}

static void
advise_on_reorganizing(Plan *plan, const Table *table)
{
	plan_advice(plan,
				"Plain VACUUM makes the dead space in %s reusable while writes "
				"go on.",
				table_sql(table));
	plan_advice(plan, "To shrink or reorder the table, use a tool that works "
					  "on a copy, such as pg_repack.");
}

/*
 * Unlike a table's, a domain's constraint stops writers while it is validated.
 */
static void
plan_domain(Plan *plan, const AlterDomainStmt *statement)
{
	Snippet all = plan->statement;
	int name_end = 1 + 2 * list_length(statement->typeName);
	const char *head = snippet_sql(snippet_before(all, name_end));

	if (statement->def != NULL &&
		castNode(Constraint, statement->def)->contype == CONSTR_CHECK)
		plan_sql(plan, STAGE_CONSTRAIN, "%s NOT VALID;", snippet_sql(all));
	else if (!snippet_has(all, name_end, "validate"))
		plan_sql(
			plan, STAGE_CONSTRAIN,
			"%s ADD CONSTRAINT present CHECK (VALUE IS NOT NULL) NOT VALID;",
			head);
	plan_advice(plan, "Leave the constraint NOT VALID, which binds new values: "
					  "validating it stops writers too.");
	plan_advice(plan, "Look for old values that break it with a query.");
}

/* The fix for work that is done under the statement's own lock */
const char *
blocking_fix(const Review *review, const Work *work)
{
	Plan *plan = plan_begin(review);
	Node *tree = plan->step->source->tree;
	CreateStmt *create = (CreateStmt *) tree;

	if (IsA(tree, AlterTableStmt))
		plan_alter_table(plan, (AlterTableStmt *) tree, work);
	else if (IsA(tree, IndexStmt))
		plan_index(plan, (IndexStmt *) tree, work);
	else if (IsA(tree, CreateStmt) && create->partbound != NULL)
		plan_partition(plan,
					   find_table(plan->model, linitial(create->inhRelations)),
					   create->partbound);
	else if (IsA(tree, AlterDomainStmt))
		plan_domain(plan, (AlterDomainStmt *) tree);
	else if (IsA(tree, ReindexStmt))
		plan_reindex(plan);
	else if (IsA(tree, RefreshMatViewStmt))
		plan_refresh(plan, work->table);
	else if (work->cause == CAUSE_REORGANIZE)
		advise_on_reorganizing(plan, work->table);
	else
		advise_on_copy(plan, work->table);
	return plan_text(plan);
}

/* The fix for work that is only harmful because the lock is held */
const char *
held_lock_fix(const Step *step, const Work *work, const TableLock *lock)
{
	Fix fix = fix_begin();
	const char *locked = table_sql(lock->table);

	if (lock->place.line == step->source->place.line &&
		lock->place.column == step->source->place.column)
	{
		fix_comment(&fix,
					"Do this before %s is filled, or add any foreign key "
					"NOT VALID and validate it in a later migration.",
					table_sql(work->table));
		return fix.text.data;
	}

	fix_comment(&fix,
				"Move this to a later migration, so that line %d has "
				"committed and released %s.",
				lock->place.line, locked);
	if (work->cause == CAUSE_VALIDATE && work->subject != NULL)
		fix_sql(&fix, "ALTER TABLE %s VALIDATE CONSTRAINT %s;",
				object_sql_name(work->subject->owner),
				quote_identifier(work->subject->name));
	else
		fix_comment(&fix,
					"If it does not depend on line %d, it can go before "
					"that line instead.",
					lock->place.line);
	return fix.text.data;
}
