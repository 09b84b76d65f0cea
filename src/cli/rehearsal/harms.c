/*
 * harms.c
 *		The harm that a deploy's events show by themselves.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/harms.h"

static const struct
{
	const char *event;
	ObservationKind kind;
} passes[] = {{EVENT_REWRITE, OBSERVED_REWRITE},
			  {EVENT_INDEX, OBSERVED_INDEX},
			  {EVENT_VALIDATION, OBSERVED_VALIDATION},
			  {EVENT_SCAN, OBSERVED_SCAN},
			  {EVENT_JOIN, OBSERVED_JOIN}};

static Observation *
observe_event(const RunEvent *event, ObservationKind kind)
{
	return observe(blame_event(event), TRIAL_ONCE, kind, event->text);
}

/*
 * Does a pass take no time, however large its table was?  So it is once the
 * deploy has emptied the table, and when it checks a new NOT NULL column, since
 * that fails at the first row.
 */
static bool
is_instant(const Array *events, const RunEvent *pass)
{
	bool is_empty = false;

	for (int i = 0; events->items[i] != pass; i++)
	{
		const RunEvent *event = events->items[i];

		if (event->oid != pass->oid)
			continue;
		if (event_is(event, EVENT_CREATED) &&
			event->statement == pass->statement &&
			event_is(pass, EVENT_VALIDATION) &&
			statement_has(pass->statement, TRAIT_REQUIRES))
			return true;
		if (event_is(event, EVENT_EMPTIED))
			is_empty = event->statement != pass->statement;
		else if (event_is(event, EVENT_ASSIGNED) && !event->other)
			is_empty = false;
	}
	return is_empty;
}

/*
 * A table that an earlier file of the deploy created is empty, and has no
 * users.
 */
static void
observe_pass(const AppliedDeploy *deploy, const RunEvent *event)
{
	for (int i = 0; i < lengthof(passes); i++)
	{
		if (event_is(event, passes[i].event) &&
			!applied_created(deploy, event->oid, 0) &&
			!applied_created(deploy, event->other, 0) &&
			!is_instant(&deploy->events, event))
			observe_event(event, passes[i].kind)->subject = event->name;
	}
}

void
harms_observe(const AppliedDeploy *deploy)
{
	/* Such a deploy may have chosen a tenant that has real rows. */
	bool chooses_rows = scripts_have(deploy->scripts, TRAIT_SETS_CUSTOM);

	for (int i = 0; i < deploy->events.count; i++)
	{
		const RunEvent *event = deploy->events.items[i];

		if (event_is(event, EVENT_TAUTOLOGY))
			observe_event(event, OBSERVED_DAMAGED);
		else if (event_is(event, EVENT_HIDDEN))
			observe_event(event, chooses_rows ? OBSERVED_MAYBE_NOT_DONE
											  : OBSERVED_NOT_DONE);
		else if (!event_is(event, EVENT_ERASED))
			observe_pass(deploy, event);
		else if (!applied_created(deploy, event->oid, 0) &&
				 !applied_created(deploy, event->oid, event->number))
			observe_event(event, event->other ? OBSERVED_DAMAGED
											  : OBSERVED_MAYBE_LOST_DATA);
	}
}
