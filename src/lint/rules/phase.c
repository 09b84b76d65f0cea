/*
 * phase.c
 *		The phase of a statement, and phase-mismatch.
 *
 * Every statement that changes something is given a phase, but few are bound to
 * it.  Indexes, constraints, triggers, functions and views are the scaffolding
 * of all three phases, so only what clients or their rows depend on can be in
 * the wrong file.
 */
#include "postgres.h"

#include "catalog/pg_class.h"

#include "lint/rules/checks.h"
#include "lint/rules/clients.h"
#include "lint/rules/departure.h"

static const char *const phase_words[] = {
	[PHASE_EXPAND] = "expand",
	[PHASE_MIGRATE] = "migrate",
	[PHASE_CONTRACT] = "contract",
};

static const char *const phase_times[] = {
	[PHASE_EXPAND] = "before the code that needs it",
	[PHASE_MIGRATE] = "once all running code writes the new form",
	[PHASE_CONTRACT] = "once the old code is gone",
};

/* A new object in a file of a later phase; it may turn out to be scratch. */
typedef struct Addition
{
	Object *object;
	Finding *finding;
} Addition;

typedef struct PhaseState
{
	Departures departures;
	List *additions;
} PhaseState;

static Phase
change_phase(const Model *model, const Change *change)
{
	const Table *table = object_table(change->object);

	/* Nothing that is done to a new table reaches old code. */
	if (object_is_new(model, table != NULL ? &table->object : change->object))
		return PHASE_EXPAND;

	switch (change->kind)
	{
		case CHANGE_CREATE:
		case CHANGE_REPLACE:
		case CHANGE_DROP_NOT_NULL:
		case CHANGE_SET_DEFAULT:
		case CHANGE_ADD_LABEL:
		case CHANGE_ATTACH:
			return PHASE_EXPAND;
		case CHANGE_VALIDATE:
		case CHANGE_RESTART:
		case CHANGE_INSERT:
		case CHANGE_UPDATE:
		case CHANGE_DELETE:
		case CHANGE_DISABLE_TRIGGERS:
		case CHANGE_ENABLE_TRIGGERS:
			return PHASE_MIGRATE;
		case CHANGE_RETYPE:
			if (!retype_harm(change->old_type,
							 ((Column *) change->object)->type))
				return PHASE_EXPAND;
			break;
		case CHANGE_DROP:
		case CHANGE_RENAME:
		case CHANGE_SET_NOT_NULL:
		case CHANGE_DROP_DEFAULT:
		case CHANGE_RENAME_LABEL:
		case CHANGE_TRUNCATE:
		case CHANGE_DETACH:
			break;
	}
	return PHASE_CONTRACT;
}

/* The latest phase that any part of a statement belongs to */
Phase
step_phase(const Model *model, const Step *step)
{
	Phase latest = PHASE_NONE;
	ListCell *cell;

	foreach (cell, step->changes)
	{
		Phase phase = change_phase(model, lfirst(cell));

		latest = Max(latest, phase);
	}
	return latest;
}

static Finding *
report_mismatch(Review *review, Site *site, Phase phase, const char *action,
				const char *subject)
{
	Fix fix = fix_begin();

	fix_comment(&fix, "Move the statement to a file that begins:");
	fix_comment(&fix, "idemkey: phase %s", phase_words[phase]);
	return report(
		review, site, RULE_PHASE_MISMATCH, fix.text.data,
		"%s %s belongs to the %s phase, which is deployed %s, but this file declares the %s phase.",
		action, subject, phase_words[phase], phase_times[phase],
		phase_words[site->migration->script.phase]);
}

/* Does SET NOT NULL forbid anything that a constraint does not already? */
static bool
newly_forbids_nulls(const Step *step)
{
	ListCell *cell;

	foreach (cell, step->work)
		if (((Work *) lfirst(cell))->cause == CAUSE_NOT_NULL)
			return true;
	return false;
}

/*
 * What a change is called if it may only be made in its own phase, or NULL.
 * Drops and renames have to wait for the end of the deploy.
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
			return clients_use(model, object) ? "Adding a label to" : NULL;
		case CHANGE_RENAME_LABEL:
			return clients_use(model, object) ? "Renaming a label of" : NULL;
		case CHANGE_UPDATE:
			return clients_use(model, object) ? "Updating" : NULL;
		case CHANGE_TRUNCATE:
			return clients_use(model, object) ? "Emptying" : NULL;
		case CHANGE_RETYPE:
			return clients_use(model, object) &&
						   change_phase(model, change) == PHASE_CONTRACT
					   ? "Changing the type of"
					   : NULL;
		case CHANGE_SET_NOT_NULL:
			return clients_use(model, object) && newly_forbids_nulls(step)
					   ? "Forbidding nulls in"
					   : NULL;
		default:
			return NULL;
	}
}

static void
check_change(Review *review, const Step *step, const Change *change,
			 PhaseState *state)
{
	const char *action = bound_action(review->model, step, change);
	Phase phase = change_phase(review->model, change);
	Finding *finding;

	if (action == NULL || phase == review->migration->script.phase)
		return;
	finding = report_mismatch(review, review_site(review), phase, action,
							  object_describe(change->object));

	if (change->kind == CHANGE_CREATE)
	{
		Addition *addition = arena_alloc(&review->arena, sizeof(Addition));

		*addition = (Addition){change->object, finding};
		state->additions = memo_append(review, state->additions, addition);
	}
}

static void
phase_step(Review *review, const Step *step, void *arg)
{
	PhaseState *state = arg;
	ListCell *cell;

	if (review->migration->script.phase == PHASE_NONE)
		return;
	departures_note(&state->departures, review, step);
	foreach (cell, step->changes)
		check_change(review, step, lfirst(cell), state);
}

/* A table that is filled at once is taken as rows put aside before a change. */
static bool
is_scratch(const Object *object)
{
	const Table *table = (const Table *) object;

	return object->dropped ||
		   (object->kind == OBJECT_TABLE &&
			(table->held_rows || table->persistence == RELPERSISTENCE_TEMP));
}

static void
check_departure(Review *review, const Departures *departures,
				Departure *departure)
{
	if (departure->site->migration->script.phase != PHASE_CONTRACT &&
		!departure->imagined &&
		!departure_successor(departures, review->model, departure))
		report_mismatch(review, departure->site, PHASE_CONTRACT,
						departure->object->dropped ? "Dropping" : "Renaming",
						departures_describe(list_make1(departure)));
}

static void
phase_end_deploy(Review *review, void *arg)
{
	PhaseState *state = arg;
	ListCell *cell;

	foreach (cell, state->additions)
	{
		Addition *addition = lfirst(cell);

		addition->finding->withdrawn = is_scratch(addition->object);
	}
	departures_visit(&state->departures, review, check_departure);
}

const Check phase_check = {
	.state_size = sizeof(PhaseState),
	.step = phase_step,
	.end_deploy = phase_end_deploy,
};
