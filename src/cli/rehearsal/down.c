/*
 * down.c
 *		The trial "down": undoing a migration.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/down.h"
#include "cli/rehearsal/leave_out.h"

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
		return trials_run(trials, trials->down, (RunPlan){0});
	}
	copies_select(COPY_WORK);
	run = trials_run(trials, trials->down, (RunPlan){.fatal_commit = 1});
	if (run_was_cut(&run))
		run.error = NULL;
	return run;
}

/*
 * Observe a down migration's error, which may be our doing.  "check" reports it
 * in the down file.  "rehearse" lists it with the trials of the up file.
 */
static void
observe_failure(Trials *trials, const ScriptRun *run)
{
	MigrationFile *file = trials->down->file;
	bool is_section = file == trials->up->file;
	bool is_made_up =
		trials->has_made_up_rows && error_depends_on_values(run->error);
	const char *detail = is_section
							 ? run_failure(run)
							 : psprintf("%s, %s", file->name, run_failure(run));
	ObservationKind kind = is_made_up ? OBSERVED_DATA_ERROR : OBSERVED_ERROR;
	const char *message =
		psprintf("The down migration fails%s: %s",
				 is_made_up ? " on some rows" : "", run->error->text);
	Observation *observation;

	if (error_is(run->error, LEFT_THE_SERVER))
	{
		kind = OBSERVED_UNTRIED;
		message =
			psprintf("The down migration was stopped: %s", run->error->text);
	}
	else if (gaps_may_cause(run->error, run_failed_statement(run)->names))
	{
		kind = OBSERVED_INCONCLUSIVE;
		message = detail = psprintf("%s\nA stand-in may be the cause.", detail);
	}
	observation = observe(blame_line(trials->is_check ? file : trials->up->file,
									 run_error_line(run)),
						  TRIAL_DOWN, kind, message);
	observation->detail = detail;
	observation->down_file = file->name;
}

void
try_down(Trials *trials)
{
	ScriptRun run;

	if (trials->down->count == 0)
		return;
	run = run_down(trials);
	if (run.error != NULL)
		observe_failure(trials, &run);
	else if (!trials->is_check)
	{
		Array differences =
			image_compare(trials->before, image_take(true, false), NULL, NULL);
		const char *changes = differences_describe(&differences);

		trials_observe(trials, TRIAL_DOWN,
					   changes ? OBSERVED_NOT_RESTORED : OBSERVED_RESTORED, 0,
					   changes ? changes : "");
	}
}
