/*
 * nonblocking.c
 *		What to write instead of a statement that blocks.
 *
 * The fix replaces the whole statement, so it must handle every part that
 * blocks, and not only the one that the finding's message names.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/fix/nonblocking.h"
#include "lint/fix/replace_column.h"
#include "lint/fix/rollout.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/unique_keys.h"

/* Advise downtime, or swapping in a copy, for work that has no safe form. */
static void
advise_on_copy(Rollout *rollout, const Table *table)
{
	rollout_advice(rollout, "No form of this lets writes go on.");
	rollout_advice(
		rollout,
		"Run it while %s can be out of use, or make a copy as it "
		"should be, keep that in step with a trigger, and swap the two.",
		table_sql(table));
}

/* Is it a primary key or a unique constraint? */
static bool
is_key(ConstrType type)
{
	return type == CONSTR_PRIMARY || type == CONSTR_UNIQUE;
}

/* The type of the constraint that a command drops; CONSTR_NULL if unknown */
static ConstrType
dropped_type(const Rollout *rollout, const AlterTableCmd *cmd)
{
	foreach_ptr (const Change, change, rollout->step->changes)
		if (change->kind == CHANGE_DROP && change->node == (const Node *) cmd)
			return ((const TableConstraint *) change->object)->type;
	return CONSTR_NULL;
}

/*
 * Return the constraint that the statement adds in place of a dropped one, or
 * NULL.
 */
static const Constraint *
successor(const Rollout *rollout, const AlterTableStmt *statement,
		  const AlterTableCmd *drop)
{
	ConstrType type = dropped_type(rollout, drop);
	const Constraint *similar = NULL;

	foreach_ptr (const AlterTableCmd, cmd, statement->cmds)
	{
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
 * Add a subcommand that does not block.  A dropped constraint goes in the same
 * deploy as its replacement.  Any other subcommand that could break old code is
 * only mentioned in the advice, to be deployed separately.
 */
static void
rollout_quick_command(Rollout *rollout, const AlterTableStmt *statement,
					  const AlterTableCmd *cmd, const char *sql)
{
	bool drops_constraint = cmd->subtype == AT_DropConstraint;
	const Constraint *next =
		drops_constraint ? successor(rollout, statement, cmd) : NULL;

	if (next != NULL)
		rollout_sql(rollout,
					is_key(next->contype) ? STAGE_RELEASE : STAGE_PREPARE, "%s",
					sql);
	else if (drops_constraint || cmd->subtype == AT_DropColumn ||
			 cmd->subtype == AT_AlterColumnType ||
			 (cmd->subtype == AT_ColumnDefault && cmd->def == NULL))
		rollout_advice(rollout, "Separately: %s", sql);
	else if (cmd->subtype == AT_SetNotNull)
		rollout_sql(rollout, STAGE_FINISH, "%s", sql);
	else
		rollout_sql(rollout, STAGE_PREPARE, "%s", sql);
}

/*
 * Add the safe form of one subcommand of ALTER TABLE.  Returns false if the
 * subcommand does not block.
 */
static bool
rollout_slow_command(Rollout *rollout, Table *table, const AlterTableCmd *cmd,
					 Snippet command)
{
	const Constraint *constraint = (const Constraint *) cmd->def;

	if (cmd->subtype == AT_AddColumn)
		return rollout_new_column(rollout, table, cmd, command);
	if (rollout_command_work(rollout, cmd) == NULL)
		return false;

	switch (cmd->subtype)
	{
		case AT_AlterColumnType:
			rollout_type_change(rollout, table, cmd, command);
			break;
		case AT_AddConstraint:
			rollout_constraint(rollout, table, constraint,
							   snippet_from(command, 1), NULL);
			break;
		case AT_DetachPartition:
			rollout_advice(
				rollout,
				"Drop each foreign key that points at %s just before this, add it back NOT VALID just after, and validate it in a later deploy.",
				table_sql(table));
			break;
		case AT_AlterConstraint:
			rollout_advice(
				rollout,
				"Add the key again under a new name, NOT VALID.  Validate it in a later deploy, and then drop this one.");
			break;
		case AT_SetNotNull:
			rollout_not_null(rollout, table, cmd->name);
			break;
		case AT_ValidateConstraint:
			rollout_sql(rollout, STAGE_VALIDATE, "ALTER TABLE %s %s;",
						table_sql(table), snippet_sql(command));
			break;
		default:
			advise_on_copy(rollout, table);
			break;
	}
	return true;
}

/* Add the safe form of ALTER TABLE, one subcommand at a time. */
static void
rollout_alter_table(Rollout *rollout, const AlterTableStmt *statement,
					const Work *work)
{
	Table *table = find_table(rollout->model, statement->relation);
	int start =
		snippet_name_end(rollout->statement, statement->relation->location);
	const char *head = snippet_sql(snippet_before(rollout->statement, start));
	Snippet rest = snippet_from(rollout->statement, start);
	const AlterTableCmd *first = linitial(statement->cmds);

	if (table == NULL)
	{
		advise_on_copy(rollout, work->table);
		return;
	}
	if (first->subtype == AT_AttachPartition)
	{
		rollout_partition(rollout, table,
						  castNode(PartitionCmd, first->def)->bound);
		return;
	}

	if (!statement->relation->inh && table->children != NIL)
		rollout_advice(
			rollout,
			"Add ONLY to the steps that must leave the children of %s alone.",
			table_sql(table));

	foreach_ptr (AlterTableCmd, cmd, statement->cmds)
	{
		Snippet command = snippet_before(rest, snippet_find(rest, ","));

		CHECK_FOR_INTERRUPTS();
		if (!rollout_slow_command(rollout, table, cmd, command))
			rollout_quick_command(
				rollout, statement, cmd,
				psprintf("%s %s;", head, snippet_sql(command)));
		rest = snippet_from(rest, command.count + 1);
	}
	rollout_backfill(rollout, table);
}

/* Add the statement with CONCURRENTLY inserted at a token position. */
static void
rollout_concurrently(Rollout *rollout, Stage stage, int position)
{
	rollout_sql(rollout, stage, "%s CONCURRENTLY %s;",
				snippet_sql(snippet_before(rollout->statement, position)),
				snippet_sql(snippet_from(rollout->statement, position)));
}

/* Add the safe form of REINDEX, which is REINDEX CONCURRENTLY. */
static void
rollout_reindex(Rollout *rollout)
{
	bool has_options = snippet_has(rollout->statement, 1, "(");

	rollout_concurrently(rollout, STAGE_BUILD,
						 has_options ? snippet_find(rollout->statement, ")") + 2
									 : 2);
}

/*
 * Add the safe form of REFRESH MATERIALIZED VIEW, which needs a unique index.
 */
static void
rollout_refresh(Rollout *rollout, const Table *view)
{
	bool has_key = false;

	foreach_ptr (const TableIndex, index, table_unique_indexes(view))
		has_key |= index->valid && !index->partial && !index->has_expressions;
	if (!has_key)
		rollout_advice(rollout,
					   "That needs a unique index on plain columns of %s.",
					   table_sql(view));
	rollout_comment(rollout, STAGE_PREPARE,
					"This fails unless %s is populated.", table_sql(view));
	rollout_concurrently(rollout, STAGE_PREPARE,
						 snippet_find(rollout->statement, "view") + 1);
}

/* Advise on alternatives to VACUUM FULL and CLUSTER. */
static void
advise_on_reorganizing(Rollout *rollout, const Table *table)
{
	rollout_advice(
		rollout,
		"Plain VACUUM makes the dead space in %s reusable while writes "
		"go on.",
		table_sql(table));
	rollout_advice(rollout,
				   "To shrink or reorder the table, use a tool that works "
				   "on a copy, such as pg_repack.");
}

/*
 * Fix ALTER DOMAIN.  Validating a domain's constraint blocks writers, unlike
 * validating a table's, so we advise leaving it NOT VALID.
 */
static void
rollout_domain(Rollout *rollout, const AlterDomainStmt *statement)
{
	Snippet all = rollout->statement;
	int name_end = 1 + 2 * list_length(statement->typeName);
	const char *head = snippet_sql(snippet_before(all, name_end));

	if (statement->def != NULL &&
		castNode(Constraint, statement->def)->contype == CONSTR_CHECK)
		rollout_sql(rollout, STAGE_CONSTRAIN, "%s NOT VALID;",
					snippet_sql(all));
	else if (!snippet_has(all, name_end, "validate"))
		rollout_sql(
			rollout, STAGE_CONSTRAIN,
			"%s ADD CONSTRAINT present CHECK (VALUE IS NOT NULL) NOT VALID;",
			head);
	rollout_advice(rollout,
				   "Leave the constraint NOT VALID, which binds new values: "
				   "validating it stops writers too.");
	rollout_advice(rollout, "Look for old values that break it with a query.");
}

/* Return the fix for work that is done under the statement's own lock. */
const char *
blocking_fix(const Deploy *deploy, const Work *work)
{
	Rollout *rollout = rollout_begin(deploy);
	Node *tree = rollout->step->source->tree;
	CreateStmt *create = (CreateStmt *) tree;

	if (work->cause == CAUSE_TYPE_CHANGE && work->kind == WORK_REWRITE)
	{
		const Column *column = (Column *) work->subject;
		const char *conversion = retype_conversion(rollout->step, column);

		if (conversion != NULL)
			return recipe_retype_column(rollout->model, rollout->script, column,
										conversion);
	}

	if (IsA(tree, AlterTableStmt))
		rollout_alter_table(rollout, (AlterTableStmt *) tree, work);
	else if (IsA(tree, IndexStmt))
		rollout_index(rollout, (IndexStmt *) tree, work);
	else if (IsA(tree, CreateStmt) && create->partbound != NULL)
		rollout_partition(
			rollout, find_table(rollout->model, linitial(create->inhRelations)),
			create->partbound);
	else if (IsA(tree, AlterDomainStmt))
		rollout_domain(rollout, (AlterDomainStmt *) tree);
	else if (IsA(tree, ReindexStmt))
		rollout_reindex(rollout);
	else if (IsA(tree, RefreshMatViewStmt))
		rollout_refresh(rollout, work->table);
	else if (work->cause == CAUSE_REORGANIZE)
		advise_on_reorganizing(rollout, work->table);
	else
		advise_on_copy(rollout, work->table);
	return rollout_text(rollout);
}

/* Return the fix for work that blocks only because a lock is already held. */
const char *
held_lock_fix(const Deploy *deploy, const Work *work, const TableLock *lock)
{
	const Script *script = &deploy->migration->script;
	const SourceStatement *source = deploy->step->source;
	const char *taker = describe_line(deploy, lock->script, lock->place.line);
	Fix fix = fix_begin();

	if (lock->script == script && lock->place.line == source->place.line &&
		lock->place.column == source->place.column)
	{
		fix_comment(&fix,
					"Do this before %s is filled, or add any foreign key "
					"NOT VALID and validate it in a later %s.",
					table_sql(work->table), later_transaction(script));
		return fix.text.data;
	}

	fix_comment(
		&fix,
		"Move this to a later %s, so that %s has committed and released %s.",
		later_transaction(script), taker, table_sql(lock->table));
	if (work->cause != CAUSE_VALIDATE)
		fix_comment(
			&fix,
			"If it does not depend on %s, it can go before that line instead.",
			taker);
	return fix.text.data;
}
