/*
 * phase_mismatch.c
 *		phase-mismatch: a statement that does not belong to its file's declared
 *		phase.
 *
 * Every change has a phase, but we enforce it for only a few.  Indexes,
 * constraints, triggers, functions and views are needed in all three phases, so
 * we report only changes that the application or its data depend on.
 */
#include "postgres.h"

#include "catalog/pg_class.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/model/step_phase.h"
#include "lint/query/removed_names.h"
#include "lint/rules/detectors.h"

static const char *const phase_times[] = {
	[PHASE_EXPAND] = "before the code that needs it",
	[PHASE_MIGRATE] = "once all running code writes the new form",
	[PHASE_CONTRACT] = "once the old code is gone",
};

/*
 * An object created outside the expand phase.  We withdraw the finding if
 * is_scratch() at the end of the deploy.
 */
typedef struct AddedObject
{
	Object *object;
	Finding *finding;
} AddedObject;

typedef struct PhaseState
{
	RemovedNames removed_names;
	List *additions;
} PhaseState;

/*
 * Report that "<action> <subject>" belongs to "phase", and not to the file's.
 */
static Finding *
report_mismatch(Deploy *deploy, Site *site, Phase phase, const char *action,
				const char *subject)
{
	Fix fix = fix_begin();

	fix_comment(&fix, "Move the statement to a file that begins:");
	fix_comment(&fix, "idemkey: phase %s", phase_names[phase]);
	return report(
		deploy, site, RULE_PHASE_MISMATCH, fix.text.data,
		"%s %s belongs to the %s phase, which is deployed %s, but this file declares the %s phase.",
		action, subject, phase_names[phase], phase_times[phase],
		phase_names[site->migration->script.phase]);
}

/*
 * Does SET NOT NULL forbid anything that a constraint did not forbid already?
 */
static bool
newly_forbids_nulls(const Step *step)
{
	foreach_ptr (Work, work, step->work)
		if (work->cause == CAUSE_NOT_NULL)
			return true;
	return false;
}

/*
 * If a change may be made only in its own phase, return the words that describe
 * it in a message; else NULL.  Drops and renames are checked separately, at the
 * end of the deploy.
 */
static const char *
bound_action(const Model *model, const Step *step, const Change *change)
{
	const Object *object = change->object;

	switch (change->kind)
	{
		case CHANGE_CREATE:
			if (object->kind == OBJECT_TABLE)
				return "Creating";
			return is_live_column(model, object) ? "Adding" : NULL;
		case CHANGE_ADD_LABEL:
			return old_code_uses(model, object) ? "Adding a label to" : NULL;
		case CHANGE_RENAME_LABEL:
			return old_code_uses(model, object) ? "Renaming a label of" : NULL;
		case CHANGE_UPDATE:
			return old_code_uses(model, object) ? "Updating" : NULL;
		case CHANGE_TRUNCATE:
			return old_code_uses(model, object) ? "Emptying" : NULL;
		case CHANGE_RETYPE:
			return old_code_uses(model, object) &&
						   change_phase(model, change) == PHASE_CONTRACT
					   ? "Changing the type of"
					   : NULL;
		case CHANGE_SET_NOT_NULL:
			return old_code_uses(model, object) && newly_forbids_nulls(step)
					   ? "Forbidding nulls in"
					   : NULL;
		default:
			return NULL;
	}
}

/* Report a change that belongs to another phase than the file declares. */
static void
check_change(Deploy *deploy, const Step *step, const Change *change,
			 PhaseState *state)
{
	const char *action = bound_action(deploy->model, step, change);
	Phase phase = change_phase(deploy->model, change);
	Finding *finding;

	if (action == NULL || phase == deploy->migration->script.phase)
		return;
	finding = report_mismatch(deploy, current_site(deploy), phase, action,
							  object_describe(change->object));

	if (change->kind == CHANGE_CREATE)
	{
		AddedObject *addition =
			arena_alloc(&deploy->arena, sizeof(AddedObject));

		*addition = (AddedObject){change->object, finding};
		state->additions = memo_append(deploy, state->additions, addition);
	}
}

/* Check a step's changes, if its file declares a phase. */
static void
phase_step(Deploy *deploy, const Step *step, void *arg)
{
	PhaseState *state = arg;

	if (deploy->migration->script.phase == PHASE_NONE)
		return;
	removed_names_note(&state->removed_names, deploy, step);
	foreach_ptr (Change, change, step->changes)
		check_change(deploy, step, change, state);
}

/*
 * Is the object only for the migration's own use?  It is if it was dropped
 * again, is temporary, or is a table filled from another, which we take for a
 * backup.
 */
static bool
is_scratch(const Object *object)
{
	const Table *table = (const Table *) object;

	return object->dropped ||
		   (object->kind == OBJECT_TABLE &&
			(table->held_rows || table->persistence == RELPERSISTENCE_TEMP));
}

/*
 * Report a drop or rename outside a contract file, unless the name is reused.
 */
static void
check_removed(Deploy *deploy, const RemovedNames *removed_names,
			  RemovedName *removed)
{
	if (removed->site->migration->script.phase != PHASE_CONTRACT &&
		!removed->imagined &&
		!removed_name_successor(removed_names, deploy->model, removed))
		report_mismatch(deploy, removed->site, PHASE_CONTRACT,
						removed->object->dropped ? "Dropping" : "Renaming",
						removed_names_describe(list_make1(removed)));
}

/* Withdraw findings on scratch objects, and check the drops and renames. */
static void
phase_end_deploy(Deploy *deploy, void *arg)
{
	PhaseState *state = arg;

	foreach_ptr (AddedObject, addition, state->additions)
		addition->finding->withdrawn = is_scratch(addition->object);
	removed_names_visit(&state->removed_names, deploy, check_removed);
}

const Detector phase_mismatch_detector = {
	.state_size = sizeof(PhaseState),
	.step = phase_step,
	.end_deploy = phase_end_deploy,
};
