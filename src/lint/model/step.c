/*
 * step.c
 *		Recording in the current Step what its statement does.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/model/lookup.h"
#include "lint/model/state.h"
#include "lint/model/step.h"

/*
 * Add a Change to the current Step, and return it for the caller to complete.
 */
Change *
note_change(Model *model, ChangeKind kind, void *object, void *node)
{
	Change *change = palloc(sizeof(Change));

	*change = (Change){.kind = kind, .object = object, .node = node};
	if (kind == CHANGE_INSERT)
		((Table *) object)->truncated = false;
	model->step->changes = lappend(model->step->changes, change);
	return change;
}

/*
 * Record that a second run would fail on this change, unless the statement has
 * an IF [NOT] EXISTS clause or is under a condition or an exception handler.
 */
void
note_conflict(Model *model, Change *change, bool if_clause)
{
	const SourceStatement *source = model->step->source;

	if (!if_clause && source->conditions == NIL && source->handled == NIL)
		model->step->conflicts = lappend(model->step->conflicts, change);
}

/*
 * Record a pass over a table, unless the table has no rows of its own to read.
 * A new parent table may have been given existing tables as children, so we
 * record the pass for those too.
 */
void
note_work(Model *model, Work work)
{
	Table *table = work.table;
	Work *copy;

	check_stack_depth();
	if (table->truncated || table->object.kind == OBJECT_VIEW ||
		table->object.kind == OBJECT_FOREIGN_TABLE || table_is_system(table))
		return;

	copy = palloc(sizeof(Work));
	*copy = work;
	model->step->work = lappend(model->step->work, copy);
	foreach_object (Table, child,
					object_is_new(model, &table->object) ? table->children
														 : NIL,
					OBJECT_ANY)
	{
		work.table = child;
		note_work(model, work);
	}
}
