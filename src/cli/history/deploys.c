/*
 * deploys.c
 *		Grouping files into deploys, and deploys into series.
 *
 * The result is a list of series.  A series is the files that we send to the
 * linter in one call, which are applied to one model.
 *
 * Usually a history is one series.  But a Flyway baseline restates the files
 * before it, and no database runs both.  So each baseline starts a new "era",
 * which is a series of its own.  With --db or a snapshot there is one era,
 * since that database exists.  With --db, all histories are one series too.
 */
#include "postgres_fe.h"

#include <sys/stat.h>

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/history/changesets.h"
#include "cli/history/deploys.h"
#include "cli/history/faults.h"
#include "cli/history/identity.h"
#include "cli/history/sidecar.h"

/* A series is sent as one jsonb value, which can hold at most 256 MB. */
#define MAX_SERIES_MEGABYTES 240

/* The files for a series, before they are given deploy numbers and read */
typedef struct Draft
{
	Array earlier; /* the deployed ones */
	Array later;   /* all others */
} Draft;

/* Append a file in a role, and decide whether its findings are reported. */
static void
add(Array *files, MigrationFile *file, FileRole role)
{
	file->role = role;
	file->reported = file->asked_for && (role == FILE_LINT || file->edited ||
										 file->faults.count > 0);
	array_append(files, file);
}

/*
 * Add a deployed file.  If its effect is in the catalog or the snapshot, the
 * linter gets only its name.
 */
static void
add_deployed(Array *files, MigrationFile *file, const Past *past)
{
	if (past->in_database || file->is_applied)
	{
		file->script = "";
		file->recorded = NULL;
	}
	add(files, file, FILE_DEPLOYED);
}

/*
 * If nothing says what is deployed: take every file up to the last one that was
 * asked for.
 */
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
 * Add an edited Liquibase changelog twice: with the changesets that the
 * revision has, and with those that are still to run.  file->script, if it is
 * set, has only those that the snapshot lacks.
 */
static void
draft_changelog(Draft *draft, MigrationFile *file, const Past *past)
{
	MigrationFile *deployed = migration_file(file->path, file->name);
	const char *pending =
		pending_changesets(file->text, file->deployed_text, &file->edited);

	deployed->text = valid_utf8(file->deployed_text);
	deployed->era = file->era;
	deployed->is_applied = file->is_applied;
	if (file->script != NULL)
		deployed->script =
			pending_changesets(file->script, pending, &(bool){false});
	add_deployed(&draft->earlier, deployed, past);
	file->script = pending;
	add(&draft->later, file, FILE_LINT);
}

/* Is a file run once, and never again when it changes? */
static bool
is_versioned(const MigrationFile *file)
{
	return file->layout.version != NULL ||
		   (file->recorded && file->layout.role != PATH_REPEATABLE);
}

/*
 * Place one file by its standing.  A new file is linted even if it was not
 * asked for, because it is part of the deploy.  An edited file with no version
 * counts as new, since runners run it again.
 */
static void
draft_by_standing(Draft *draft, MigrationFile *file, const Past *past)
{
	bool is_edited = file->standing == STANDING_EDITED;

	if (is_edited && file->deployed_text != NULL &&
		is_changelog(file_text(file)))
		draft_changelog(draft, file, past);
	else if (is_edited ? !is_versioned(file) &&
							 !(file->is_applied &&
							   file->layout.role == PATH_REPEATABLE)
					   : file->standing == STANDING_NEW &&
							 !file->before_start && !file->is_applied)
		add(&draft->later, file, FILE_LINT);
	else
	{
		file->edited = is_edited && is_versioned(file) && file->asked_for;

		/* The database has run the file as it was. */
		if (is_edited && file->deployed_text != NULL && file->script == NULL)
			file->script = valid_utf8(file->deployed_text);
		add_deployed(&draft->earlier, file, past);
	}
}

/* Add a history's files to a Draft. */
static void
draft_history(Draft *draft, History *history, const Past *past)
{
	standings_find(history, past);
	faults_find(history, past);
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		/* Such a file is often a rollback, which must not count as a step. */
		if (is_beside_migration(file))
			file->script = "";
		if (past->since || past->snapshot)
			draft_by_standing(draft, file, past);
	}
	if (!past->since && !past->snapshot)
		draft_whole(draft, history, past);
}

/* Do the files go to a database that exists, and so has had its first era? */
static bool
is_for_existing(const Past *past)
{
	return past->in_database || (past->snapshot && past->snapshot->has_tables);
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
 * Does a file belong in this series?  An existing database does not run the
 * baselines that restate earlier files.
 */
static bool
is_in_series(const MigrationFile *file, int era, const Past *past)
{
	if (is_for_existing(past))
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
		if (file->recorded == NULL && !file->is_schema)
			file->transaction = sidecar_transaction(file);
		size += strlen(file_text(file));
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
	append_files(series, &draft->later, era,
				 past->since || past->snapshot || past->in_database, past);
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
		History *history = histories->items[i];

		draft_history(&draft, history, past);

		/* Files that go to one database share its schema. */
		if (past->in_database)
			continue;
		for (int era = 0;
			 era <= (is_for_existing(past) ? 0 : last_era(history)); era++)
			finish_series(&all_series, &draft, era, past);
		draft = (Draft){0};
	}
	if (past->in_database)
		finish_series(&all_series, &draft, 0, past);
	return all_series;
}
