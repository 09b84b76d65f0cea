/*
 * rollout.c
 *		Rollouts: fixes that replace a blocking statement by several stages.
 *
 * One ALTER TABLE can add several columns and constraints, each of which needs
 * several deploys.  They share those deploys, by putting their SQL into the
 * same few stages.
 */
#include "postgres.h"

#include "lint/fix/rollout.h"

/* Consecutive stages share a deploy, unless one of them is marked "alone". */
static const struct
{
	const char *title; /* used if the stage begins a deploy */
	bool alone;
} stages[STAGE_COUNT] = {
	[STAGE_PREPARE] = {"change only the catalog"},
	[STAGE_BACKFILL] = {"fill the old rows in batches", true},
	[STAGE_CONSTRAIN] = {"constrain new rows only"},
	[STAGE_VALIDATE] = {"check the old rows while writes go on", true},
	[STAGE_BUILD] = {"build while writes go on", true},
	[STAGE_RELEASE] = {"swap without reading any row"},
	[STAGE_FINISH] = {"finish without reading any row"},
	[STAGE_TIDY] = {"drop the proofs"},
};

/* Make an empty Rollout for the deploy's current statement. */
Rollout *
rollout_begin(const Deploy *deploy)
{
	Rollout *rollout = palloc0(sizeof(Rollout));

	rollout->model = deploy->model;
	rollout->script = &deploy->migration->script;
	rollout->step = deploy->step;
	rollout->statement = snippet_of(rollout->step->source->text);
	for (int stage = 0; stage < STAGE_COUNT; stage++)
		rollout->stages[stage] = fix_begin();
	rollout->advice = fix_begin();
	return rollout;
}

/* Has anything been written to this stage? */
static bool
has_stage(const Rollout *rollout, Stage stage)
{
	return rollout->stages[stage].text.len > 0;
}

/* Is the stage in use, and the first of a deploy? */
static bool
begins_deploy(const Rollout *rollout, Stage stage)
{
	if (!has_stage(rollout, stage))
		return false;
	for (int previous = (int) stage - 1; previous >= 0; previous--)
		if (has_stage(rollout, previous))
			return stages[previous].alone || stages[stage].alone;
	return true;
}

/* Join the stages into one fix, which is only comments if there is advice. */
const char *
rollout_text(const Rollout *rollout)
{
	Fix fix = fix_begin();
	int deploys = 0;

	for (Stage stage = 0; stage < STAGE_COUNT; stage++)
		deploys += begins_deploy(rollout, stage);

	for (Stage stage = 0; stage < STAGE_COUNT; stage++)
	{
		if (!has_stage(rollout, stage))
			continue;
		if (deploys > 1 && begins_deploy(rollout, stage))
			fix_deploy(&fix, "%s", stages[stage].title);
		if (stage == STAGE_BUILD)
			fix_no_transaction(&fix);
		fix_sql(&fix, "%s", rollout->stages[stage].text.data);
	}
	if (rollout->advice.text.len == 0)
		return fix.text.data;
	if (deploys == 0)
		return rollout->advice.text.data;
	fix_sql(&fix, "%s", rollout->advice.text.data);
	return fix_as_advice("These steps are only a part of the change.",
						 fix.text.data);
}

/* Does this subcommand of ALTER TABLE cause the Work? */
bool
command_causes(const AlterTableCmd *cmd, const Work *work)
{
	if (work->node == (const Node *) cmd)
		return true;
	if (cmd->def == NULL)
		return false;
	return work->node == cmd->def ||
		   (IsA(cmd->def, ColumnDef) &&
			list_member_ptr(((ColumnDef *) cmd->def)->constraints, work->node));
}

/* Return the heaviest Work that a subcommand of ALTER TABLE causes, or NULL. */
const Work *
rollout_command_work(const Rollout *rollout, const AlterTableCmd *cmd)
{
	const Work *heaviest = NULL;

	foreach_ptr (const Work, work, rollout->step->work)
		if (command_causes(cmd, work) &&
			(heaviest == NULL || work->kind < heaviest->kind))
			heaviest = work;
	return heaviest;
}

/*
 * Return the object of this kind that a node of the statement creates, or NULL.
 */
Object *
rollout_created(const Rollout *rollout, const Node *node, ObjectType kind)
{
	foreach_ptr (const Change, change, rollout->step->changes)
		if (change->kind == CHANGE_CREATE && change->node == node &&
			change->object->kind == kind)
			return change->object;
	return NULL;
}
