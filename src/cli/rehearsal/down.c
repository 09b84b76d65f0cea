/*
 * down.c
 *		The trial "down": undoing a migration.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/observe.h"
#include "cli/rehearsal/trial.h"

/*
 * If we need only know whether it fails, we can stop it before it commits, and
 * save making a copy.
 */
static ScriptRun
run_down(Trials *trials)
{
	ScriptRun run;

	if (!trials->is_check || script_may_commit_twice(trials->down))
	{
		copies_make(COPY_WORK, COPY_SPARE);
		return trials_run(trials, trials->down, 0, 0);
	}
	copies_select(COPY_WORK);
	run = trials_run(trials, trials->down, 0, 1);
	if (run_was_cut(&run))
		run.error = NULL;
	return run;
}

static void
report_failure(Trials *trials, const ScriptRun *run)
{
	bool is_section = trials->down->file == trials->up->file;
	bool is_made_up =
		trials->has_made_up_rows && error_depends_on_values(run->error);
	const char *detail =
		is_section
			? run_failure(run)
			: psprintf("%s, %s", trials->down->file->name, run_failure(run));
	int line = is_section ? run_error_line(run) : 0;

	if (error_is(run->error, LEFT_THE_SERVER))
	{
		trials_report(trials, "down", VERDICT_NOT_EXERCISED, line, detail);
		observe(blame_line(trials->up->file, line), OBSERVED_UNTRIED,
				psprintf("The down migration was stopped: %s", detail));
		return;
	}
	if (stand_in_may_cause(run->error, run_failed_statement(run)->text))
	{
		trials_report(trials, "down", VERDICT_NOT_EXERCISED, line,
					  psprintf("%s\nA stand-in may be the cause.", detail));
		return;
	}
	trials_report(trials, "down",
				  is_made_up ? VERDICT_FAILS_ON_SOME_ROWS : VERDICT_FAILS, line,
				  detail);
	observe(blame_line(trials->up->file, line),
			is_made_up ? OBSERVED_DATA_ERROR : OBSERVED_ERROR,
			psprintf("The down migration fails%s: %s",
					 is_made_up ? " on some rows" : "", detail));
}

void
try_down(Trials *trials)
{
	ScriptRun run;

	if (trials->down->count == 0)
		return;
	run = run_down(trials);
	if (run.error != NULL)
		report_failure(trials, &run);
	else if (!trials->is_check)
	{
		Array differences =
			image_compare(trials->before, image_take(true, false), NULL, NULL);
		const char *changes = differences_describe(&differences);

		trials_report(trials, "down",
					  changes ? VERDICT_DIFFERS : VERDICT_RESTORES, 0,
					  changes ? changes : "");
	}
	run_free(&run);
}
