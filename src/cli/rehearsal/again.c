/*
 * again.c
 *		The trial "again": running a migration a second time.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/observe.h"
#include "cli/rehearsal/stage.h"
#include "cli/rehearsal/trial.h"

/* The class of errors that includes a name that is taken, or is missing */
#define NAME_CONFLICTS "42"

static void
repeat_second_run(void *arg)
{
	Trials *trials = arg;
	ScriptRun run;

	copies_make(COPY_WORK, COPY_SPARE);
	image_shift_sequences();
	run = trials_run(trials, trials->up, 0, 0);
	run_free(&run);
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
	if (error_is(again->error, NAME_CONFLICTS))
		return true;
	run_free(again);
	return false;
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
	*again = trials_run(trials, trials->up, 0, 1);
	if (!run_was_cut(again))
		return (Array){0};

	run_free(again);
	expected = trials_image_after(trials);
	copies_make(COPY_WORK, COPY_SPARE);
	*again = trials_run(trials, trials->up, 0, 0);
	return again->timed_out ? (Array){0}
							: image_compare(expected, trials_take_image(trials),
											repeat_second_run, trials);
}

/*
 * Return the line of the one statement that changed rows, or 0 if not just one.
 */
static int
line_to_blame(const ScriptRun *again)
{
	int line = 0;

	for (int i = 0; i < again->kept; i++)
	{
		if (again->seen[i].changed_rows && line > 0)
			return 0;
		if (again->seen[i].changed_rows)
			line = again->script->statements[i].line;
	}
	return line;
}

/*
 * Count a statement as exercised if it found rows in either run.  A DELETE may
 * find them only in the second.
 */
static void
credit_second_run(ScriptRun *once, const ScriptRun *again)
{
	for (int i = 0; i < again->reached; i++)
	{
		once->seen[i].changed_rows |= again->seen[i].changed_rows;
		once->seen[i].found_none &= again->seen[i].found_none;
	}
}

static void
report_harmless(Trials *trials, const ScriptRun *again)
{
	if (trials_report_unexercised(trials, "again", again->kept))
		return;
	if (again->error != NULL)
		trials_report(trials, "again", VERDICT_ABORTS, run_error_line(again),
					  run_failure(again));
	else
		trials_report(trials, "again", VERDICT_NO_OP, 0, "");
}

/* Blame a difference, or one column of it, on the statements that wrote. */
static Blame
blame_for(const ScriptRun *again, const Difference *difference,
		  const char *column)
{
	Array names = {0};
	Blame blame = {0};

	array_append(&names, difference->name);
	array_append(&names, difference->keyword);
	if (column != NULL)
	{
		array_append(&names, column);
		array_append(&names, psprintf("set %s", column));
		array_append(&names, psprintf("set \"%s\"", column));
	}
	for (int i = 0; i < Min(again->kept + 1, again->script->count); i++)
	{
		if (!difference->of_rows || again->seen[i].changed_rows)
			blame_consider(&blame, again->script, i, &names);
	}
	return blame.file ? blame
					  : blame_line(again->script->file, run_error_line(again));
}

/* Several statements may each have changed a column of one table. */
static void
observe_difference(const ScriptRun *again, const Difference *difference)
{
	const char *kind =
		difference->of_rows ? OBSERVED_ROWS_TWICE : OBSERVED_SCHEMA_TWICE;
	const char *message = psprintf("A second run %s", difference->deed);
	Blame whole = blame_for(again, difference, NULL);
	Array blamed = {0};

	for (int i = 0; i < difference->columns.count; i++)
	{
		Blame blame =
			blame_for(again, difference, difference->columns.items[i]);

		if (blame.score > whole.score &&
			array_add_string(&blamed, json_text(blame.lines)))
			observe(blame, kind, message);
	}
	if (blamed.count == 0)
		observe(whole, kind, message);
}

void
try_again(Trials *trials)
{
	ScriptRun again;
	Array differences = run_again(trials, &again);
	const char *changes = differences_describe(&differences);

	credit_second_run(&trials->once, &again);
	for (int i = 0; i < differences.count; i++)
		observe_difference(&again, differences.items[i]);

	if (again.timed_out)
	{
		trials_report(trials, "again", VERDICT_STUCK, run_error_line(&again),
					  run_failure(&again));
		observe(blame_line(trials->up->file, run_error_line(&again)),
				OBSERVED_CRASH,
				psprintf("A second run was %s", again.error->text));
	}
	else if (changes == NULL)
		report_harmless(trials, &again);
	else
		trials_report(trials, "again", VERDICT_DOUBLE_APPLIES,
					  line_to_blame(&again),
					  again.error ? psprintf("%s\nand then it aborts at %s",
											 changes, run_failure(&again))
								  : changes);
	run_free(&again);
}
