/*
 * rehearse.c
 *		idemkey rehearse: running the trials of each file in a history.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/base/progress.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/history/history.h"
#include "cli/linter.h"
#include "cli/project.h"
#include "cli/rehearsal/stage.h"
#include "cli/rehearsal/trial.h"
#include "cli/scratch/copies.h"
#include "cli/scratch/server.h"

#define SYNTAX_ERROR "syntax error"

typedef struct Rehearsal
{
	const Flags *options;
	Array *outcomes;
	Array ups;	 /* the SentScripts of the series, in order */
	Array downs; /* their down scripts; NULL if not on trial */
	int done;	 /* how many have been applied */
	int state;	 /* the saved state with those applied: 0 or 1 */

	const SentScript *seed;	 /* NULL once it is loaded */
	ScriptRun *best_seeding; /* the failed run of the seed that got furthest */
} Rehearsal;

static void
load_scripts(Rehearsal *rehearsal, PGconn *connection, const Array *series,
			 const MigrationFile *seed)
{
	const Flags *options = rehearsal->options;

	for (int i = 0; i < series->count; i++)
	{
		const MigrationFile *file = series->items[i];
		const SentScript *down = NULL;

		if (file->layout.is_code && file->role != FILE_DOWN)
			warn("\"%s\" is not SQL, so what it does is left out", file->name);
		if (file->layout.is_code || file->role == FILE_DOWN)
			continue;
		if (file->role == FILE_LINT && file->reported)
			down =
				script_load(connection, options, file->down ? file->down : file,
							file->down == NULL);
		array_append(&rehearsal->ups,
					 script_load(connection, options, file, false));
		array_append(&rehearsal->downs, down);
	}
	if (seed != NULL)
		rehearsal->seed = script_load(connection, options, seed, false);
}

static void
show(const Rehearsal *rehearsal, int index, const char *doing)
{
	const SentScript *script = rehearsal->ups.items[index];

	progress_show(index + 1, rehearsal->ups.count, doing, script->file->name);
}

pg_noreturn static void
fail_to_run(const ScriptRun *run, const char *what)
{
	fail("could not %s: %s:%d: %s", what, run->script->file->name,
		 run_error_line(run), run->error);
}

/*
 * Apply the next files that are not on trial.  We save the state only after the
 * last of them, so if we must provide a role or a name, we start them all
 * again.
 */
static void
apply_past(Rehearsal *rehearsal)
{
	int next = rehearsal->done;

	copies_restore(rehearsal->state);
	while (next < rehearsal->ups.count && rehearsal->downs.items[next] == NULL)
	{
		ScriptRun run;

		show(rehearsal, next, "load");
		run = run_script(rehearsal->ups.items[next++], 0, 0);
		if (run.error != NULL && !stage_provide(run.error, rehearsal->state))
			fail_to_run(&run, "build the schema to rehearse on");
		if (run.error != NULL)
			next = rehearsal->done;
		run_free(&run);
	}
	copies_save(rehearsal->state);
	rehearsal->done = next;
}

/*
 * Try to load the seed.  It fails until its tables exist, so we try again after
 * each file.  We work on the spare state, because a role that we provide for a
 * failed attempt might be one that a later file creates.
 */
static void
try_to_seed(Rehearsal *rehearsal)
{
	const char *database = stage_database;
	int spare = 1 - rehearsal->state;
	ScriptRun run;

	if (rehearsal->seed == NULL)
		return;
	copies_restore(rehearsal->state);
	copies_save(spare);
	run = run_with_provisions(rehearsal->seed, spare);
	if (run.error == NULL)
	{
		copies_save(rehearsal->state);
		rehearsal->seed = NULL;
	}
	else if (run.timed_out ||
			 strncmp(run.error, SYNTAX_ERROR, strlen(SYNTAX_ERROR)) == 0)
		fail_to_run(&run, "load the seed");
	else
	{
		stage_database = database;
		if (run.reached >= rehearsal->best_seeding->reached)
			*rehearsal->best_seeding = run;
	}
	run_free(&run);
}

static bool
try_next_file(Rehearsal *rehearsal)
{
	int index = rehearsal->done++;
	Trials trials = {.up = rehearsal->ups.items[index],
					 .down = rehearsal->downs.items[index],
					 .outcomes = rehearsal->outcomes,
					 .before = rehearsal->state,
					 .after = 1 - rehearsal->state};

	show(rehearsal, index, "once");
	if (!try_once(&trials))
		return false;
	show(rehearsal, index, "again");
	try_again(&trials);
	show(rehearsal, index, "crash");
	try_crashes(&trials);
	show(rehearsal, index, "down");
	try_down(&trials);

	run_free(&trials.once);
	PQclear(trials.clean);
	rehearsal->state = trials.after;
	return true;
}

/*
 * Rehearse each file, stopping at one that fails as a runner would.  Returns
 * false if one does.
 */
static bool
rehearse_files(Rehearsal *rehearsal)
{
	while (rehearsal->done < rehearsal->ups.count)
	{
		if (rehearsal->downs.items[rehearsal->done] == NULL)
		{
			apply_past(rehearsal);
			continue;
		}
		try_to_seed(rehearsal);
		if (!try_next_file(rehearsal))
		{
			int left = rehearsal->ups.count - rehearsal->done;

			if (left > 0)
				warn("%d later file%s not rehearsed, because one before fails",
					 left, left == 1 ? " was" : "s were");
			return false;
		}
	}

	try_to_seed(rehearsal);
	return true;
}

/* Rehearse each series of a project.  The seed need fit only one of them. */
static void
rehearse_project(const Project *project, Array *outcomes)
{
	const Flags *options = &project->options;
	const MigrationFile *seed =
		options->seed ? read_single_file(options->seed, "<seed>") : NULL;
	ScriptRun best_seeding = {0};
	bool seed_fits_none = project->all_series.count > 0;

	run_set_time_limit(options->timeout);
	for (int i = 0; i < project->all_series.count; i++)
	{
		Rehearsal rehearsal = {options, outcomes,
							   .best_seeding = &best_seeding};
		PGconn *connection = database_open(options, NULL);

		linter_check_options(connection, options);
		load_scripts(&rehearsal, connection, project->all_series.items[i],
					 seed);
		stage_begin(connection);
		copies_save(rehearsal.state);
		seed_fits_none &= rehearse_files(&rehearsal) && rehearsal.seed != NULL;
		copies_end();
		scratch_stop();
	}
	if (seed_fits_none)
		fail_to_run(&best_seeding,
					"load the seed before any migration, or after it");
}

int
rehearse_main(int argc, char **argv)
{
	Array projects = projects_read(COMMAND_REHEARSE, argc, argv);
	Array outcomes = {0};

	for (int i = 0; i < projects.count; i++)
		rehearse_project(projects.items[i], &outcomes);
	progress_clear();
	report_rehearsal(((Project *) projects.items[0])->options.format,
					 &outcomes);
	return rehearsal_has_failed(&outcomes) ? EXIT_FINDINGS : EXIT_SUCCESS;
}
