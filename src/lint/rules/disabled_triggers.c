/*
 * disabled_triggers.c
 *		disabled-triggers: writes that triggers and foreign keys do not see.
 *
 * The finding goes on the statement that switches them off, once a write
 * follows.  A table's triggers that are still off when the deploy ends miss
 * the application's writes.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/rules/checks.h"
#include "lint/rules/memo.h"

typedef struct Switch
{
	const Object *table;
	const char *trigger; /* NULL for all of them, or all of the user's */
	bool keys;			 /* foreign keys are not checked either */
	bool settled;		 /* reported, or switched on again */
	Site *site;
} Switch;

typedef struct Switches
{
	List *all;
	Memo *open; /* for each table, a List of those that may not be settled */

	bool replica_role;
	Site *replica_site; /* that set it; NULL once reported */
} Switches;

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

static void
switch_off(Review *review, Switches *switches, const Change *change)
{
	AlterTableCmd *command = castNode(AlterTableCmd, change->node);
	MemoryContext caller = MemoryContextSwitchTo(review->context);
	List **open = memo_enter(&switches->open, review->context, change->object,
							 "", sizeof(List *));
	Switch *off = palloc(sizeof(Switch));

	*off = (Switch){
		change->object, command->name ? pstrdup(command->name) : NULL,
		command->subtype == AT_DisableTrigAll, false, review_site(review)};
	*open = lappend(*open, off);
	switches->all = lappend(switches->all, off);
	MemoryContextSwitchTo(caller);
}

static void
switch_on(Switches *switches, const Change *change)
{
	const char *trigger = castNode(AlterTableCmd, change->node)->name;
	List **open = memo_find(switches->open, change->object, "");
	ListCell *cell;

	if (open == NULL)
		return;
	foreach (cell, *open)
	{
		Switch *off = lfirst(cell);

		if (trigger && off->trigger && strcmp(trigger, off->trigger) != 0)
			continue;
		off->settled = true;
		*open = foreach_delete_current(*open, cell);
	}
}

static void
check_write(Review *review, Switches *switches, const Object *table)
{
	List **open = memo_find(switches->open, table, "");
	int line = review->step->source->place.line;
	ListCell *cell;

	if (switches->replica_site)
		report(review, switches->replica_site, RULE_DISABLED_TRIGGERS, NULL,
			   "With session_replication_role set to replica, the write to %s "
			   "at line %d skips its triggers and foreign keys. Nothing checks "
			   "those rows afterwards.",
			   object_sql_name(table), line);
	switches->replica_site = NULL;

	if (open == NULL)
		return;
	foreach (cell, *open)
	{
		Switch *off = lfirst(cell);

		off->settled = true;
		report(review, off->site, RULE_DISABLED_TRIGGERS, NULL,
			   "This switches off %s for the write at line %d. Nothing makes "
			   "up for what is skipped when %s back on.",
			   switched_off(off), line, off->trigger ? "it is" : "they are");
	}
	*open = NIL;
}

static void
disabled_triggers_step(Review *review, const Step *step, void *state)
{
	Switches *switches = state;
	ListCell *cell;

	if (step->session->replica_role != switches->replica_role)
	{
		switches->replica_role = step->session->replica_role;
		switches->replica_site =
			switches->replica_role ? review_site(review) : NULL;
	}

	foreach (cell, step->changes)
	{
		Change *change = lfirst(cell);

		if (object_is_new(review->model, change->object))
			continue;
		if (change->kind == CHANGE_DISABLE_TRIGGERS)
			switch_off(review, switches, change);
		else if (change->kind == CHANGE_ENABLE_TRIGGERS)
			switch_on(switches, change);
		else if (change->kind >= CHANGE_INSERT &&
				 change->kind <= CHANGE_TRUNCATE)
			check_write(review, switches, change->object);
	}
}

static void
disabled_triggers_end_file(Review *review, void *state)
{
	Switches *switches = state;

	switches->replica_role = false;
	switches->replica_site = NULL;
}

/* Dropping a trigger, to make it again or not, ends the matter. */
static bool
trigger_was_dropped(const Switch *off)
{
	ListCell *cell;

	foreach (cell, off->table->parts)
	{
		Object *part = lfirst(cell);

		if (part->kind == OBJECT_TRIGGER && part->dropped && off->trigger &&
			strcmp(part->name, off->trigger) == 0)
			return true;
	}
	return off->table->dropped;
}

static void
disabled_triggers_end_deploy(Review *review, void *state)
{
	ListCell *cell;

	foreach (cell, ((Switches *) state)->all)
	{
		Switch *off = lfirst(cell);

		if (!off->settled && !trigger_was_dropped(off))
			report(review, off->site, RULE_DISABLED_TRIGGERS,
				   "-- Enable it again in this deploy, or drop a trigger that "
				   "is no longer wanted.",
				   "This switches off %s, and the deploy ends that way. Every "
				   "write of the application is affected.",
				   switched_off(off));
	}
}

const Check disabled_triggers_check = {
	.state_size = sizeof(Switches),
	.step = disabled_triggers_step,
	.end_file = disabled_triggers_end_file,
	.end_deploy = disabled_triggers_end_deploy,
};
