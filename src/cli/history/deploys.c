/*
 * deploys.c
 *		Deciding which files are already deployed, and which are deployed
 *		together.
 *
 * The result is a list of series.  A series is the files that we send to the
 * linter in one call, which are applied to one model.
 *
 * Usually a history is one series.  But a Flyway baseline restates the files
 * before it, and no database runs both.  So each baseline starts a new "era",
 * which is a series of its own.  With --db, all files are one series.
 */
#include "postgres_fe.h"

#include <sys/stat.h>

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/history/changesets.h"
#include "cli/history/deploys.h"
#include "cli/history/git.h"
#include "cli/history/sidecar.h"
#include "cli/history/sqitch.h"

/* A series is sent as one jsonb value, which can hold at most 256 MB. */
#define MAX_SERIES_MEGABYTES 240

/* The files for a series, before they are given deploy numbers and read */
typedef struct Draft
{
	Array earlier; /* deployed before --since */
	Array later;   /* all others */
} Draft;

/* Append a file in a role, and decide whether its findings are reported. */
static void
add(Array *files, MigrationFile *file, FileRole role)
{
	file->role = role;
	file->reported = file->asked_for && (role == FILE_LINT || file->edited);
	array_append(files, file);
}

/*
 * Add a deployed file.  With --db the file's effect is in the catalog, so the
 * linter gets only its name.
 */
static void
add_deployed(Array *files, MigrationFile *file, const Past *past)
{
	if (past->in_database)
	{
		file->script = "";
		file->recorded = NULL;
	}
	add(files, file, FILE_DEPLOYED);
}

/* Without --since: take every file up to the last one that was asked for. */
static void
draft_whole(Draft *draft, const History *history, const Past *past)
{
	const Array *files = &history->files;
	int count = files->count;

	while (count > 0 && !((MigrationFile *) files->items[count - 1])->asked_for)
		count--;
	for (int i = 0; i < count; i++)
	{
		MigrationFile *file = files->items[i];

		if (file->asked_for && !file->before_start)
			add(&draft->later, file, FILE_LINT);
		else if (!past->in_database)
			add(&draft->later, file, FILE_DEPLOYED);
	}
}

/*
 * If an edited file is a Liquibase changelog, add it twice: as the revision had
 * it, and with only the changesets that are still to run.  Returns false, and
 * adds nothing, for any other file.
 */
static bool
draft_changelog(Draft *draft, MigrationFile *file, const Revision *revision,
				const Past *past)
{
	MigrationFile *deployed;
	char *old_text;

	if (file->layout.is_code || file->recorded)
		return false;
	if (file->text == NULL)
		file->text = read_text(file->path, file->name);
	if (!is_changelog(file->text) ||
		(old_text = revision_text(revision, file->path)) == NULL)
		return false;

	deployed = migration_file(file->path, file->name);
	deployed->text = valid_utf8(old_text);
	deployed->era = file->era;
	add_deployed(&draft->earlier, deployed, past);
	file->script = pending_changesets(file->text, old_text, &file->edited);
	add(&draft->later, file, FILE_LINT);
	return true;
}

/* Is a file run once, and never again when it changes? */
static bool
is_versioned(const MigrationFile *file)
{
	return file->layout.version != NULL ||
		   (file->recorded && file->layout.role != PATH_REPEATABLE);
}

/*
 * With --since: place one file by its standing in the revision.  A new file is
 * linted even if it was not asked for, because it is part of the deploy.  An
 * edited file with no version counts as new, since runners run it again.
 */
static void
draft_by_standing(Draft *draft, MigrationFile *file, Standing standing,
				  const Past *past)
{
	if ((standing == STANDING_NEW && !file->before_start) ||
		(standing == STANDING_EDITED && !is_versioned(file)))
	{
		add(&draft->later, file, FILE_LINT);
		return;
	}
	file->edited = standing == STANDING_EDITED && file->asked_for;
	add_deployed(&draft->earlier, file, past);
}

/* Return the folder in which to ask git about a file. */
static const char *
folder_of(const History *history, const MigrationFile *file)
{
	return history->folder ? history->folder : history_folder(file);
}

/*
 * Is a file new, deployed or edited?  With --run, an entry that has no path is
 * the tool's set-up or another folder's migrations, and counts as deployed.
 */
static Standing
standing_of(Revisions *revisions, const History *history,
			const MigrationFile *file)
{
	if (file->path == NULL)
		return file->recorded ? STANDING_DEPLOYED : STANDING_NEW;
	return revision_standing(revision_of(revisions, folder_of(history, file)),
							 file);
}

/*
 * With --since: divide a history's files into deployed ones and ones to lint.
 * A new file that sorts before a deployed one, as from an old branch, is linted
 * even if --start-after covers its version.
 */
static void
draft_since(Draft *draft, const History *history, const Past *past)
{
	const Array *files = &history->files;
	Revisions revisions = {past->since};
	Standing *standings =
		history->plan ? sqitch_standings(
							revision_of(&revisions, history->folder), history)
					  : pg_malloc(files->count * sizeof(Standing));
	int last_deployed = -1;

	for (int i = 0; i < files->count; i++)
	{
		const MigrationFile *file = files->items[i];

		if (history->plan == NULL)
			standings[i] = standing_of(&revisions, history, file);
		if (standings[i] != STANDING_NEW && file->layout.version != NULL &&
			!file->recorded)
			last_deployed = i;
	}
	for (int i = 0; i < files->count; i++)
	{
		MigrationFile *file = files->items[i];

		file->before_start &= i > last_deployed;
		if (standings[i] != STANDING_EDITED ||
			!draft_changelog(draft, file,
							 revision_of(&revisions, folder_of(history, file)),
							 past))
			draft_by_standing(draft, file, standings[i], past);
	}
	if (history->folder != NULL)
		revision_warn_of_missing(revision_of(&revisions, history->folder));
}

/*
 * Return the position in a Sqitch plan of the first change of this name.  The
 * files' versions are their positions.
 */
static MigrationPath
start_in_plan(const History *history, const char *name)
{
	for (int i = 0; i < history->files.count; i++)
	{
		const MigrationFile *file = history->files.items[i];

		if (strcmp(file->change, name) == 0)
			return file->layout;
	}
	fail("--start-after names no change of \"%s\": \"%s\"",
		 path_shown(history->plan), name);
}

/*
 * With --run, set before_start up to the last file that has this name, on disk
 * or in the version table.  Returns false if no file has the name.
 */
static bool
mark_recorded_start(const History *history, const char *name)
{
	bool is_found = false;

	for (int i = history->files.count - 1; i >= 0; i--)
	{
		MigrationFile *file = history->files.items[i];

		is_found |= history->plan == NULL && file->change != NULL &&
					(strcmp(file->change, name) == 0 ||
					 strcmp(path_name(file->path), name) == 0);
		file->before_start = is_found;
	}
	return is_found;
}

/*
 * Set before_start in the files up to a version, which may also be given as a
 * file's name or a Sqitch change.
 */
static void
mark_start(const History *history, const char *version)
{
	MigrationPath start = history->plan
							  ? start_in_plan(history, version)
							  : runner_classify(psprintf("%s.sql", version));
	int order = 0;

	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (file->layout.version == NULL)
			continue;
		if (start.version == NULL)
			fail("--start-after must be a version, such as 42 or "
				 "20240131120000, not \"%s\"",
				 version);
		start.runner = file->layout.runner;
		order = runner_compare_versions(&file->layout, &start);
		file->before_start = order <= 0;
	}
	if (order < 0 && history->folder != NULL)
		warn(
			"--start-after %s is past the last version in \"%s\", so new files may be passed over too",
			version, path_shown(history->folder));
}

/* Do two paths lead to the same inode?  Either may be NULL. */
static bool
is_same_file(const char *a, const char *b)
{
	struct stat first;
	struct stat second;

	return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
		   first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/*
 * Does a file belong in this series?  With --db we skip baselines that restate
 * earlier files, since an existing database does not run them.
 */
static bool
is_in_series(const MigrationFile *file, int era, const Past *past)
{
	if (past->in_database)
		return file->era == 0 || file->layout.role != PATH_BASELINE;
	return file->era == era;
}

/*
 * Add files to a series, and number their deploys: one for all of them if
 * "together", else one each.
 */
static void
append_files(Array *series, const Array *files, int era, bool together,
			 const Past *past)
{
	int first = series->count;

	for (int i = 0; i < files->count; i++)
	{
		MigrationFile *file = files->items[i];

		/*
		 * The dump, the seed and the queries may be kept among the migrations.
		 */
		if (!is_in_series(file, era, past) ||
			(past->schema && is_same_file(file->path, past->schema->path)) ||
			is_same_file(file->path, past->seed) ||
			is_same_file(file->path, past->queries))
			continue;
		file->deploy = together ? first : series->count;
		array_append(series, file);
		if (file->down && file->role == FILE_LINT)
			add(series, file->down, FILE_DOWN);

		/*
		 * A baseline is a deploy of its own.  What it creates is not new to the
		 * databases that skip it.
		 */
		if (file->layout.role == PATH_BASELINE)
			first = series->count;
	}
}

/* Count the files of a series whose findings are reported. */
int
series_count_reported(const Array *series)
{
	int count = 0;

	for (int i = 0; i < series->count; i++)
		count += ((MigrationFile *) series->items[i])->reported;
	return count;
}

/* Read the text and sidecars that a series needs.  Fails if it is too large. */
static void
read_files(const Array *series)
{
	size_t size = 0;

	for (int i = 0; i < series->count; i++)
	{
		MigrationFile *file = series->items[i];

		/* The linter does not read code, but says that it has not. */
		if (file->layout.is_code)
			file->script = "";
		if (file->script != NULL && !file->reported)
			continue;
		if (file->text == NULL)
			file->text = read_text(file->path, file->name);
		if (file->recorded == NULL)
			file->transaction = sidecar_transaction(file);
		size += strlen(file->text);
		if (size > MAX_SERIES_MEGABYTES * MEGABYTE)
			fail("%s: this file and those before it are larger than %d MB\n"
				 "Give a dump of the schema to --schema in place of the oldest "
				 "files, or use --db.",
				 file->name, MAX_SERIES_MEGABYTES);
	}
}

/* Make a series of one era's files, and keep it if any file is reported. */
static void
finish_series(Array *all_series, const Draft *draft, int era, const Past *past)
{
	Array *series = pg_malloc0(sizeof(Array));

	if (past->schema)
		add(series, past->schema, FILE_DEPLOYED);
	append_files(series, &draft->earlier, era, false, past);
	append_files(series, &draft->later, era, past->since || past->in_database,
				 past);
	if (series_count_reported(series) > 0)
	{
		read_files(series);
		array_append(all_series, series);
	}
}

static int
last_era(const History *history)
{
	int count = history->files.count;

	return count ? ((MigrationFile *) history->files.items[count - 1])->era : 0;
}

Array
arrange_deploys(const Array *histories, const Past *past)
{

	Array all_series = {0};
	Draft draft = {0};

	for (int i = 0; i < histories->count; i++)
	{
		const History *history = histories->items[i];

		if (past->start_after &&
			!mark_recorded_start(history, past->start_after))

			mark_start(history, past->start_after);
		if (past->since)
			draft_since(&draft, history, past);
		else
			draft_whole(&draft, history, past);

		/* Files that go to one database share its schema. */
		if (past->in_database)
			continue;
		for (int era = 0; era <= last_era(history); era++)
			finish_series(&all_series, &draft, era, past);
		draft = (Draft){0};
	}
	if (past->in_database)
		finish_series(&all_series, &draft, 0, past);
	return all_series;
}
