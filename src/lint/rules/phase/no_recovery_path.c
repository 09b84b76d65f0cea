/*
 * no_recovery_path.c
 *		no-recovery-path: a step that loses data, in a file that does not say
 *		how to get it back.
 *
 * If a drop-* rule fires too, it hides this finding, and its own fix asks for
 * the recovery path.
 */
#include "postgres.h"

#include "lint/fix/recipe.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/model/type.h"
#include "lint/query/dml.h"
#include "lint/query/removed_names.h"
#include "lint/rules/detectors.h"

/* Report a loss of data.  "loss" is the clause that begins the message. */
static void
report_loss(Deploy *deploy, Site *site, const Object *object, const char *loss)
{
	/* We do not see whether a program has a down migration, or what it does. */
	bool is_code = site->migration->script.is_code;
	Fix fix = fix_begin();

	fix_comment(&fix, "%s to the file a comment such as:",
				is_code ? "Add" : "Write a down migration, or add");
	recipe_recovery(&fix, full_sql_name(object));
	report(deploy, site, RULE_NO_RECOVERY_PATH, fix.text.data,
		   "%s, and the file has %s recovery comment.", loss,
		   is_code ? "no" : "neither a valid down migration nor a");
}

/* Report a change that empties a table, or that cuts a column's values. */
static void
check_change(Deploy *deploy, const Change *change)
{
	const Object *object = change->object;

	if (!old_code_uses(deploy->model, object))
		return;
	if (empties_table(deploy->step, change))
		report_loss(
			deploy, current_site(deploy), object,
			psprintf("This removes every row of %s", object_describe(object)));
	else if (change->kind == CHANGE_RETYPE &&
			 retype_loses_data(change->old_type, ((Column *) object)->type))
		report_loss(deploy, current_site(deploy), object,
					psprintf("This cuts the values of %s down to %s",
							 object_describe(object),
							 type_sql(((Column *) object)->type)));
}

/*
 * Note removed names, and check for lost data unless the file can recover it.
 */
static void
recovery_step(Deploy *deploy, const Step *step, void *removed_names)
{
	removed_names_note(removed_names, deploy, step);
	if (!deploy->migration->has_recovery)
		foreach_ptr (Change, change, step->changes)
			check_change(deploy, change);
}

/* Did the object hold data that cannot be computed again? */
static bool
held_data(const Object *object)
{
	if (object->kind == OBJECT_COLUMN)
		return object->owner->kind == OBJECT_TABLE &&
			   !((const Column *) object)->generated;
	return object->kind == OBJECT_TABLE;
}

/*
 * Report a dropped table or column whose file has no way to recover the data.
 */
static void
check_removed(Deploy *deploy, const RemovedNames *removed_names,
			  RemovedName *removed)
{
	const Object *old = removed_name_as_found(removed);

	if (!removed->object->dropped || removed->imagined ||
		removed->site->migration->has_recovery || !held_data(removed->object))
		return;

	/* A column of a dropped table is covered by the table's finding. */
	if (old->kind == OBJECT_COLUMN && old->owner->dropped)
		return;

	report_loss(
		deploy, removed->site, old,
		psprintf(
			removed_name_successor(removed_names, deploy->model, removed)
				? "This drops the data in %s, which is made again without it"
				: "This drops the data in %s",
			object_describe(old)));
}

static void
recovery_end_deploy(Deploy *deploy, void *removed_names)
{
	removed_names_visit(removed_names, deploy, check_removed);
}

const Detector no_recovery_path_detector = {
	.state_size = sizeof(RemovedNames),
	.step = recovery_step,
	.end_deploy = recovery_end_deploy,
};
