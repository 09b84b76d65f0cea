/*
 * series.c
 *		Rehearsing each series of a project, from an empty database.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/base/progress.h"
#include "cli/linter.h"
#include "cli/rehearsal/deploy.h"
#include "cli/rehearsal/past.h"
#include "cli/rehearsal/query_file.h"
#include "cli/rehearsal/reach.h"
#include "cli/rehearsal/series.h"
#include "cli/rehearsal/stage.h"
#include "cli/rehearsal/stand_ins.h"
#include "cli/scratch/server.h"

typedef struct Seeding
{
	const SentScript *script; /* NULL once it is loaded */
	ScriptRun best; /* the failed run that got furthest, in any series */
} Seeding;

/* Load the series' scripts.  Returns them all, the down scripts first. */
static Array
load_scripts(Rehearsal *rehearsal, PGconn *connection, const Array *series)
{
	const Flags *options = rehearsal->options;
	Array all = {0};

	for (int i = 0; i < series->count; i++)
	{
		MigrationFile *file = series->items[i];
		const SentScript *down = NULL;

		if (file->layout.is_code || file->role == FILE_DOWN ||
			(file->script != NULL && *file->script == '\0'))
			continue;
		if (file->role == FILE_LINT && file->reported)
		{
			down =
				script_load(connection, options, file->down ? file->down : file,
							file->down == NULL);
			array_append(&all, down);
		}
		array_append(&rehearsal->ups,
					 script_load(connection, options, file, false));
		array_append(&rehearsal->downs, down);
	}
	for (int i = 0; i < rehearsal->ups.count; i++)
		array_append(&all, rehearsal->ups.items[i]);
	return all;
}

/* Exit, since a run that we needed has failed.  "what" is its purpose. */
pg_noreturn static void
fail_to_run(const ScriptRun *run, const char *what)
{
	gaps_report();
	fail("could not %s: %s: %s", what, run_error_place(run), run->error->text);
}

/* Apply the next files that are not on trial. */
static void
apply_past(Rehearsal *rehearsal)
{
	PGconn *session = NULL;

	deploy_select_clean(rehearsal);
	copies_reset(false);
	rehearsal->work_is_current = false;
	while (rehearsal->done < rehearsal->ups.count &&
		   rehearsal->downs.items[rehearsal->done] == NULL)
	{
		ScriptRun run;

		deploy_show(rehearsal, rehearsal->done, "load");
		run = past_apply(rehearsal->ups.items[rehearsal->done++], &session);
		if (run.error != NULL)
			fail_to_run(&run, "build the schema to rehearse on");
		if (run.script->file->is_schema)
			stage_finish_dump();
	}
	if (session != NULL)
		copies_disconnect(session);
}

void
stage_with_schema(PGconn *connection, const Flags *options, const Past *past)
{
	Rehearsal *rehearsal = pg_malloc0(sizeof(Rehearsal));
	MigrationFile *schema = past->schema;

	if (schema != NULL)
	{
		/* The tool must find its notes, or it would run every file. */
		if (past->snapshot != NULL)
			schema->script = psprintf("%s\n%s", schema->text,
									  snapshot_version_rows(past->snapshot));
		array_append(&rehearsal->ups,
					 script_load(connection, options, schema, false));
		array_append(&rehearsal->downs, NULL);
		schema->script = NULL;
	}
	run_set_time_limit(options->timeout);
	stage_begin(connection);
	stand_ins_begin(options, &rehearsal->ups);
	if (schema != NULL)
		apply_past(rehearsal);
}

/*
 * Try to load the seed.  It fails until its tables exist, so we try again after
 * each deploy.  We work on a copy of the cluster, because a role that we
 * provide for a failed attempt might be one that a later file creates.
 */
static void
try_to_seed(Rehearsal *rehearsal, Seeding *seeding)
{
	const char *database = copies_database();
	int gap_count = gaps.count;
	ScriptRun run;

	if (seeding->script == NULL)
		return;
	deploy_select_clean(rehearsal);
	copies_reset(true);
	rehearsal->work_is_current = false;
	copies_make(COPY_CLEAN, COPY_SPARE);
	run = run_with_remedy(seeding->script, stand_ins_provide, NULL);
	if (run.error == NULL)
	{
		copies_make(COPY_SPARE, COPY_CLEAN);
		seeding->script = NULL;
	}
	else if (run.timed_out || error_is(run.error, SYNTAX_ERROR))
		fail_to_run(&run, "load the seed");
	else
	{
		gaps.count = gap_count;
		copies_rename(database);
		if (run.reached >= seeding->best.reached)
			seeding->best = run;
	}
	copies_reset(false);
}

/*
 * Rehearse each deploy, stopping at a file that fails as a runner would.
 * Returns false if one does.
 */
static bool
rehearse_files(Rehearsal *rehearsal, Seeding *seeding)
{
	while (rehearsal->done < rehearsal->ups.count)
	{
		if (rehearsal->downs.items[rehearsal->done] == NULL)
		{
			apply_past(rehearsal);
			continue;
		}
		try_to_seed(rehearsal, seeding);
		rehearsal->awaits_seed = seeding->script != NULL;
		if (!deploy_rehearse(rehearsal))
		{
			int left = rehearsal->ups.count - rehearsal->done;

			if (left > 0)
				warn("%d later file%s not rehearsed, because one before fails",
					 left, left == 1 ? " was" : "s were");
			return false;
		}
	}

	try_to_seed(rehearsal, seeding);
	return true;
}

/* The seed need fit only one of the series. */
void
rehearse_series(const Array *all_series, const Flags *options, Command command)
{
	MigrationFile *seed =
		options->seed ? read_single_file(options->seed, "<seed>") : NULL;
	MigrationFile *queries =
		options->queries ? read_single_file(options->queries, "<queries>")
						 : NULL;
	Seeding seeding = {0};
	bool seed_fits_none = all_series->count > 0;

	run_set_time_limit(options->timeout);
	for (int i = 0; i < all_series->count; i++)
	{
		const Array *series = all_series->items[i];
		Rehearsal rehearsal = {options, command == COMMAND_CHECK};
		PGconn *connection = stage_open(options);
		Array scripts;

		linter_check_options(connection, options);
		scripts = load_scripts(&rehearsal, connection, series);
		seeding.script =
			seed ? script_load(connection, options, seed, false) : NULL;
		if (queries != NULL)
			rehearsal.queries = query_file_read(connection, options, queries);

		if (seed == NULL && queries == NULL)
			reach_trim(&scripts);

		stage_begin(connection);
		stand_ins_begin(options, &scripts);
		for (int n = 0; n < series->count; n++)
		{
			MigrationFile *file = series->items[n];

			if (file->layout.is_code && file->role != FILE_DOWN &&
				!file->is_applied)
				gaps_note_code(file);
		}
		seed_fits_none &=
			rehearse_files(&rehearsal, &seeding) && seeding.script != NULL;
		gaps_report();
		copies_end();
		scratch_stop();
	}
	if (seed_fits_none)
		fail_to_run(&seeding.best,
					"load the seed before any migration, or after it");
	progress_clear();
}
