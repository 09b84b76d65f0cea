/*
 * again.c
 *		The trial "again": running a migration a second time.
 */
#include "postgres_fe.h"

#include "cli/base/words.h"
#include "cli/rehearsal/again.h"
#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/stage.h"

/* The class of errors that includes a name that is taken, or is missing */
#define NAME_CONFLICTS "42"

/* A Repeat for the second run */
static void
repeat_second_run(void *arg)
{
	Trials *trials = arg;

	copies_make(COPY_WORK, COPY_SPARE);
	image_shift_sequences();
	trials_run(trials, trials->up, (RunPlan){0});
}

/*
 * Most files are one transaction of DDL, whose second run aborts or changes
 * nothing.  We can see that in a session that is already open, and roll back.
 */
static bool
is_harmless_ddl(Trials *trials, ScriptRun *again)
{
	PGconn *session;

	if (!script_is_simple(trials->up))
		return false;

	session = stage_client();
	*again = run_uncommitted(trials->up, session);
	if (again->error == NULL && !image_differs_from_committed(session))
		return true;
	if (again->error != NULL)
		PQclear(PQexec(session, "ROLLBACK"));
	return error_is(again->error, NAME_CONFLICTS);
}

/*
 * Run the migration again, and list what that changes.  We make a copy to run
 * in only if it goes to commit.
 */
static Array
run_again(Trials *trials, ScriptRun *again)
{
	const Image *expected;

	copies_select(COPY_WORK);
	if (is_harmless_ddl(trials, again))
		return (Array){0};
	*again = trials_run(trials, trials->up,
						(RunPlan){.fatal_commit = 1, .with_reports = true});
	if (!run_was_cut(again))
		return (Array){0};

	expected = trials_image_after(trials);
	copies_make(COPY_WORK, COPY_SPARE);
	*again = trials_run(trials, trials->up, (RunPlan){.with_reports = true});
	return again->timed_out ? (Array){0}
							: image_compare(expected, trials_take_image(trials),
											repeat_second_run, trials);
}

/*
 * Count a statement as exercised if it found rows in either run.  A DELETE may
 * find them only in the second.
 */
static void
credit_second_run(ScriptRun *once, const ScriptRun *again)
{
	for (int i = 0; again->reports != NULL && i < again->reached; i++)
	{
		once->reports[i].wrote_rows |= again->reports[i].wrote_rows;
		once->reports[i].changed_values |= again->reports[i].changed_values;
		once->reports[i].found_none &= again->reports[i].found_none;
	}
}

/*
 * Observe each table and column that a statement changed in the first run, and
 * left as it was in the second.  Both runs have their events in order.
 */
static void
observe_settled(const ScriptRun *once, const ScriptRun *again)
{
	int start = 0;

	for (int i = 0; again->reports != NULL && i < once->events.count; i++)
	{
		const RunEvent *first = once->events.items[i];
		bool is_settled =
			event_is(first, EVENT_CHANGED) &&
			first->statement < &again->script->statements[again->reached];

		for (int n = start; is_settled && n < again->events.count; n++)
		{
			const RunEvent *second = again->events.items[n];

			if (second->statement > first->statement)
				break;
			if (second->statement < first->statement)
				start = n;
			else if (event_is(second, EVENT_CHANGED) &&
					 strcmp(second->name, first->name) == 0)
				is_settled = false;
		}
		if (is_settled)
			observe(
				blame_event(first), TRIAL_AGAIN, OBSERVED_SETTLED,
				psprintf(
					"But on the rows of a trial, the first run changed %s and the second did not",
					first->name))
				->subject = first->name;
	}
}

/* Blame the committed statements that changed a "table" or a "table.column". */
static Blame
blame_changes(const ScriptRun *again, const char *name)
{
	Blame blame = {0};

	for (int i = 0; i < again->events.count; i++)
	{
		const RunEvent *event = again->events.items[i];

		if (!event_is(event, EVENT_CHANGED) || strcmp(event->name, name) != 0 ||
			event->statement > &again->script->statements[again->kept])
			continue;
		if (blame.file == NULL)
			blame = blame_event(event);
		else
			blame_add_line(&blame, event->statement->line);
	}
	return blame;
}

/* Blame the statements that are most likely to have made a difference. */
static Blame
blame_difference(const ScriptRun *again, const Difference *difference)
{
	Blame blame = difference->of_rows ? blame_changes(again, difference->name)
									  : (Blame){0};
	Clues clues = {0};

	if (blame.file != NULL)
		return blame;
	array_append(&clues.names, difference->name);
	array_append(&clues.names, difference->keyword);
	for (int i = 0; i < Min(again->kept + 1, again->script->count); i++)
	{
		if (!difference->of_rows || again->reports[i].wrote_rows)
			blame_consider(&blame, again->script, i, &clues);
	}
	return blame.file ? blame
					  : blame_line(again->script->file, run_error_line(again));
}

/*
 * Observe a difference, with no detail, and return the last Observation.
 * Several statements may each have changed a column of one table.
 */
static Observation *
observe_difference(const ScriptRun *again, const Difference *difference)
{
	ObservationKind kind = !difference->of_rows ? OBSERVED_SCHEMA_TWICE
						   : strcmp(difference->keyword, "insert") == 0
							   ? OBSERVED_ADDED_TWICE
							   : OBSERVED_ROWS_TWICE;
	const char *message = psprintf("A second run %s", difference->deed);
	Observation *last = NULL;
	Array blamed = {0};

	for (int i = 0; i <= difference->columns.count; i++)
	{
		Blame blame = {0};

		if (i < difference->columns.count)
			blame = blame_changes(
				again, psprintf("%s.%s", difference->name,
								(char *) difference->columns.items[i]));
		else if (last == NULL)
			blame = blame_difference(again, difference);
		if (blame.file != NULL &&
			array_add_string(&blamed, json_text(blame.lines)))
		{
			last = observe(blame, TRIAL_AGAIN, kind, message);
			last->detail = "";
		}
	}
	return last;
}

/* Is a "table.column" among those in which the images differ? */
static bool
differs_in(const Array *differences, const char *name)
{
	for (int i = 0; i < differences->count; i++)
	{
		const Difference *difference = differences->items[i];

		if (begins_with(name, psprintf("%s.", difference->name)) &&
			array_has_string(&difference->columns,
							 name + strlen(difference->name) + 1))
			return true;
	}
	return false;
}

/*
 * Observe each column that the second run computed anew from the first run's
 * values and from chance.  Images leave such a column out, as they do any that
 * is random.  False if there is none.
 */
static bool
observe_salted(const ScriptRun *again, const Array *differences)
{
	bool any = false;

	for (int i = 0; i < again->events.count; i++)
	{
		const RunEvent *event = again->events.items[i];

		if (!event_is(event, EVENT_CHANGED) || !event->other ||
			event->statement >= &again->script->statements[again->kept] ||
			differs_in(differences, event->name))
			continue;
		observe(
			blame_event(event), TRIAL_AGAIN, OBSERVED_ROWS_TWICE,
			psprintf(
				"A second run changed %s again, from the values that the first had stored",
				event->name));
		any = true;
	}
	return any;
}

/* Observe a second run that changed nothing. */
static void
observe_harmless(const Trials *trials, const ScriptRun *again)
{
	if (trials_observe_inconclusive(trials, TRIAL_AGAIN, again->kept))
		return;
	if (again->error != NULL)
		trials_observe(trials, TRIAL_AGAIN, OBSERVED_ABORTED,
					   run_error_line(again), run_failure(again));
	else
		trials_observe(trials, TRIAL_AGAIN, OBSERVED_UNCHANGED, 0, "");
}

void
try_again(Trials *trials)
{
	ScriptRun again;
	Array differences = run_again(trials, &again);
	bool is_salted = observe_salted(&again, &differences);
	Observation *last = NULL;

	observe_settled(&trials->once, &again);
	credit_second_run(&trials->once, &again);
	for (int i = 0; i < differences.count; i++)
		last = observe_difference(&again, differences.items[i]);

	if (again.timed_out)
		trials_observe(trials, TRIAL_AGAIN, OBSERVED_STUCK,
					   run_error_line(&again),
					   psprintf("A second run was %s", again.error->text))
			->detail = run_failure(&again);
	else if (last == NULL && !is_salted)
		observe_harmless(trials, &again);
	else if (last != NULL)
		last->detail =
			psprintf("%s%s", differences_describe(&differences),
					 again.error ? psprintf("\nand then it aborts at %s",
											run_failure(&again))
								 : "");
}
