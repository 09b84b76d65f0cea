/*
 * setbacks.c
 *		Failures that fewer or plainer made-up rows got past.
 *
 * Such a failure matters if the real rows will meet it too.  That is certain
 * when none of our values has a part in it: as when a constraint refuses a
 * constant of the migration's, or the default of a column that it has added.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/gaps.h"
#include "cli/rehearsal/placeholders.h"
#include "cli/rehearsal/setbacks.h"

/*
 * Might a RunEvent about a column have put values in it that come from our
 * rows?
 */
static bool
may_store_ours(const Array *events, const RunEvent *event)
{
	const RunEvent *assigned;

	if (event_is(event, EVENT_ALTERED))
		return statement_has(event->statement, TRAIT_CHANGES_DATA);
	if (!event_is(event, EVENT_CHANGED))
		return event_is(event, EVENT_ASSIGNED) && !event->other;
	assigned = events_find(events, EVENT_ASSIGNED, event->oid, event->number,
						   event->statement);
	return assigned == NULL || !assigned->other;
}

/* Has a column only values that the deploy itself gave it? */
static bool
has_only_given_values(const AppliedDeploy *deploy, const RunEvent *column)
{
	const Array *events = &deploy->events;

	if (deploy->may_write_more || gaps_have(GAP_CODE, NULL) ||
		!(applied_created(deploy, column->oid, column->number) ||
		  applied_created(deploy, column->oid, 0)))
		return false;
	for (int i = 0; i < events->count; i++)
	{
		const RunEvent *event = events->items[i];

		if (event->oid == column->oid &&
			(event->number == column->number ||
			 (event->number == 0 && event_is(event, EVENT_ASSIGNED))) &&
			may_store_ours(events, event))
			return false;
	}
	return true;
}

/* Did a constraint refuse a row for values that are all the deploy's own? */
static bool
is_certain_refusal(const AppliedDeploy *deploy, const ScriptRun *run)
{
	const SentStatement *failed = run_failed_statement(run);

	if (events_find(&run->events, EVENT_REFUSED, InvalidOid, 0, failed) == NULL)
		return false;
	for (int i = 0; i < run->events.count; i++)
	{
		const RunEvent *event = run->events.items[i];

		if (event->statement == failed && event_is(event, EVENT_DEPENDS) &&
			!has_only_given_values(deploy, event))
			return false;
	}
	return true;
}

/*
 * Did dynamic SQL miss an object whose name no statement has?  The name was
 * then built from our values, as where a trigger makes a table for each real
 * row.
 */
static bool
misses_built_name(const AppliedDeploy *deploy, const ServerError *error)
{
	const char *name = missing_name(error);

	return name != NULL && error_is_dynamic(error) &&
		   !scripts_name(deploy->scripts, unqualified(name));
}

/* Would a run have failed whatever the made-up values were? */
static bool
is_certain(const AppliedDeploy *deploy, const ScriptRun *run)
{
	if (error_depends_on_values(run->error))
		return is_certain_refusal(deploy, run);
	return !run->timed_out && !misses_built_name(deploy, run->error);
}

bool
setbacks_add(Array *setbacks, const AppliedDeploy *deploy)
{
	const ScriptRun *run = deploy->runs.items[deploy->runs.count - 1];
	Setback *setback = pg_malloc(sizeof(Setback));

	*setback = (Setback){*run, is_certain(deploy, run)};
	run_failed_statement(run)->always_fails |= setback->is_certain;
	for (int i = 0; i < setbacks->count; i++)
	{
		Setback *earlier = setbacks->items[i];

		if (run_failed_statement(&earlier->run) != run_failed_statement(run))
			continue;
		if (setback->is_certain && !earlier->is_certain)
			*earlier = *setback;
		return setback->is_certain;
	}
	array_append(setbacks, setback);
	return setback->is_certain;
}

static Blame
blame_failure(const ScriptRun *run)
{
	return blame_line(run->script->file, run_error_line(run));
}

void
observe_failure(const ScriptRun *run, Trial trial, ObservationKind kind,
				const char *circumstance)
{
	observe(blame_failure(run), trial, kind,
			psprintf("The server refuses this%s%s: %s%s",
					 *circumstance ? " " : "", circumstance, run->error->text,
					 placeholder_is_at_fault(run)
						 ? "\nGive its placeholder a value with --var"
						 : ""))
		->detail = psprintf("%s%s%s", circumstance, *circumstance ? ", " : "",
							run_failure(run));
}

void
setbacks_observe(const Array *setbacks, const ScriptRun *fatal)
{
	for (int i = 0; i < setbacks->count; i++)
	{
		const Setback *setback = setbacks->items[i];
		const ScriptRun *run = &setback->run;

		if (fatal != NULL &&
			run_failed_statement(run) == run_failed_statement(fatal))
			continue;
		if (setback->is_certain)
			observe_failure(run, TRIAL_ROWS, OBSERVED_ROWS_ERROR,
							"once the tables have rows");
		else
			observe(
				blame_failure(run), TRIAL_ROWS, OBSERVED_DATA_ERROR,
				psprintf("It fails on some made-up rows: %s", run->error->text))
				->detail = run_failure(run);
	}
}
