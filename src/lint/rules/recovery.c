/*
 * recovery.c
 *		no-recovery-path: data lost with no word on how to get it back.
 *
 * Where a drop-* rule fires as well, it hides this one and its fix asks for the
 * recovery path.
 */
#include "postgres.h"

#include "lint/rules/checks.h"
#include "lint/rules/clients.h"
#include "lint/rules/departure.h"
#include "lint/rules/recipe.h"

static void
report_loss(Review *review, Site *site, const Object *object, const char *loss)
{
	Fix fix = fix_begin();

	fix_comment(&fix, "Write a down migration, or add to the file a comment "
					  "such as:");
	recipe_recovery(&fix, full_sql_name(object));
	report(review, site, RULE_NO_RECOVERY_PATH, fix.text.data,
		   "%s, and the file has no down migration and no recovery comment.",
		   loss);
}

static void
check_change(Review *review, const Change *change)
{
	const Object *object = change->object;

	if (!clients_use(review->model, object))
		return;
	if (empties_table(review->step, change))
		report_loss(
			review, review_site(review), object,
			psprintf("This removes every row of %s", object_describe(object)));
	else if (change->kind == CHANGE_RETYPE &&
			 retype_loses_data(change->old_type, ((Column *) object)->type))
		report_loss(review, review_site(review), object,
					psprintf("This cuts the values of %s down to %s",
							 object_describe(object),
							 type_sql(((Column *) object)->type)));
}

static void
recovery_step(Review *review, const Step *step, void *departures)
{
	ListCell *cell;

	departures_note(departures, review, step);
	if (!review->migration->has_recovery)
		foreach (cell, step->changes)
			check_change(review, lfirst(cell));
}

/* Did it hold data that cannot be computed again? */
static bool
held_data(const Object *object)
{
	if (object->kind == OBJECT_COLUMN)
		return object->owner->kind == OBJECT_TABLE &&
			   !((const Column *) object)->generated;
	return object->kind == OBJECT_TABLE;
}

static void
check_departure(Review *review, const Departures *departures,
				Departure *departure)
{
	const Object *old = departure_as_found(departure);

	if (!departure->object->dropped || departure->imagined ||
		departure->site->migration->has_recovery ||
		!held_data(departure->object))
		return;

	/* The drop of the table is the one to tell, and is told. */
	if (old->kind == OBJECT_COLUMN && old->owner->dropped)
		return;

	report_loss(
		review, departure->site, old,
		psprintf(
			departure_successor(departures, review->model, departure)
				? "This drops the data in %s, which is made again without it"
				: "This drops the data in %s",
			object_describe(old)));
}

static void
recovery_end_deploy(Review *review, void *departures)
{
	departures_visit(departures, review, check_departure);
}

const Check recovery_check = {
	.state_size = sizeof(Departures),
	.step = recovery_step,
	.end_deploy = recovery_end_deploy,
};
