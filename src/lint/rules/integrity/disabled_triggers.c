/*
 * disabled_triggers.c
 *		disabled-triggers: writes that skip triggers and foreign keys.
 *
 * We report the statement that disables the triggers, once a write follows it.
 * We also report triggers that are still disabled when the deploy ends, since
 * they will miss the application's writes.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/model/describe.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

/* One DISABLE TRIGGER */
typedef struct Switch
{
	const Object *table;
	const char *trigger; /* its name, or NULL for ALL or USER */
	bool keys;			 /* are foreign keys disabled too? */
	bool settled;		 /* reported, or enabled again? */
	int drops;			 /* count_drops() when it was disabled */
	Site *site;
} Switch;

typedef struct Switches
{
	List *all;
	Memo *open; /* maps a table to a List of its unsettled Switches */

	bool replica_role;
	Site *replica_site; /* where it was set; NULL once reported */
} Switches;

/* Describe what a Switch has disabled, for a message. */
static const char *
switched_off(const Switch *off)
{
	const char *table = object_sql_name(off->table);

	if (off->trigger)
		return psprintf("trigger %s of %s", quote_identifier(off->trigger),
						table);
	return psprintf("the triggers %sof %s",
					off->keys ? "and foreign keys " : "", table);
}

/*
 * Count how often the trigger has been dropped.  Dropped triggers stay among
 * their table's parts.
 */
static int
count_drops(const Switch *off)
{
	int count = 0;

	foreach_ptr (Object, part, off->trigger ? off->table->parts : NIL)
		count += part->kind == OBJECT_TRIGGER && part->dropped &&
				 strcmp(part->name, off->trigger) == 0;
	return count;
}

/*
 * Remember a DISABLE TRIGGER until a write, an ENABLE or the deploy's end
 * settles it.
 */
static void
switch_off(Deploy *deploy, Switches *switches, const Change *change)
{
	AlterTableCmd *command = castNode(AlterTableCmd, change->node);
	MemoryContext caller = MemoryContextSwitchTo(deploy->context);
	List **open = memo_enter(&switches->open, deploy->context, change->object,
							 "", sizeof(List *));
	Switch *off = palloc(sizeof(Switch));

	*off = (Switch){
		change->object, command->name ? pstrdup(command->name) : NULL,
		command->subtype == AT_DisableTrigAll, .site = current_site(deploy)};
	off->drops = count_drops(off);
	*open = lappend(*open, off);
	switches->all = lappend(switches->all, off);
	MemoryContextSwitchTo(caller);
}

/* Settle the Switches that an ENABLE TRIGGER undoes. */
static void
switch_on(Switches *switches, const Change *change)
{
	const AlterTableCmd *command = castNode(AlterTableCmd, change->node);
	const char *trigger = command->name;
	List **open = memo_find(switches->open, change->object, "");
	ListCell *cell;

	if (open == NULL)
		return;
	foreach (cell, *open)
	{
		Switch *off = lfirst(cell);

		if (trigger && off->trigger && strcmp(trigger, off->trigger) != 0)
			continue;

		/* Only ENABLE TRIGGER ALL enables foreign keys again. */
		if (off->keys && command->subtype != AT_EnableTrigAll)
			continue;
		off->settled = true;
		*open = foreach_delete_current(*open, cell);
	}
}

/*
 * Report each DISABLE TRIGGER, and any replica role, that is in force for a
 * write to this table.
 */
static void
check_write(Deploy *deploy, Switches *switches, const Object *table)
{
	List **open = memo_find(switches->open, table, "");
	int line = deploy->step->source->place.line;

	if (switches->replica_site)
		report(deploy, switches->replica_site, RULE_DISABLED_TRIGGERS, NULL,
			   "With session_replication_role set to replica, the write to %s "
			   "at line %d skips its triggers and foreign keys. Nothing checks "
			   "those rows afterwards.",
			   object_sql_name(table), line);
	switches->replica_site = NULL;

	if (open == NULL)
		return;
	foreach_ptr (Switch, off, *open)
	{
		off->settled = true;
		report(deploy, off->site, RULE_DISABLED_TRIGGERS, NULL,
			   "This switches off %s for the write at line %d. Nothing makes "
			   "up for what is skipped when %s back on.",
			   switched_off(off), line, off->trigger ? "it is" : "they are");
	}
	*open = NIL;
}

static void
disabled_triggers_step(Deploy *deploy, const Step *step, void *state)
{
	Switches *switches = state;

	if (step->session->replica_role != switches->replica_role)
	{
		switches->replica_role = step->session->replica_role;
		switches->replica_site =
			switches->replica_role ? current_site(deploy) : NULL;
	}

	foreach_ptr (Change, change, step->changes)
	{
		if (object_is_new(deploy->model, change->object))
			continue;
		if (change->kind == CHANGE_DISABLE_TRIGGERS)
			switch_off(deploy, switches, change);
		else if (change->kind == CHANGE_ENABLE_TRIGGERS)
			switch_on(switches, change);
		else if (change_writes_rows(change))
			check_write(deploy, switches, change->object);
	}
}

/* Forget the replica role, since the next file has its own session. */
static void
disabled_triggers_end_file(Deploy *deploy, void *state)
{
	Switches *switches = state;

	switches->replica_role = false;
	switches->replica_site = NULL;
}

/* Report the triggers that the deploy leaves disabled. */
static void
disabled_triggers_end_deploy(Deploy *deploy, void *state)
{
	foreach_ptr (Switch, off, ((Switches *) state)->all)
	{
		/* Skip a trigger that has been dropped since it was disabled. */
		if (!off->settled && !off->table->dropped &&
			count_drops(off) == off->drops)
			report(deploy, off->site, RULE_DISABLED_TRIGGERS,
				   "-- Enable it again in this deploy, or drop a trigger that "
				   "is no longer wanted.",
				   "This switches off %s, and the deploy ends that way. Every "
				   "write of the application is affected.",
				   switched_off(off));
	}
}

const Detector disabled_triggers_detector = {
	.state_size = sizeof(Switches),
	.step = disabled_triggers_step,
	.end_file = disabled_triggers_end_file,
	.end_deploy = disabled_triggers_end_deploy,
};
