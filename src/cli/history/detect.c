/*
 * detect.c
 *		Finding the runner of a folder.
 *
 * The linter sees one file at a time, and a file need not show its runner: a
 * Drizzle file of one statement has no marker, and a misnamed file matches
 * another runner's pattern.  So we look at the whole folder.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/words.h"
#include "cli/history/detect.h"
#include "cli/history/prisma.h"
#include "lint/source/markers.h"

/* How much of each file we search for markers */
#define HEAD_BYTES 8192

/* An unreadable file is reported later, when its text is needed. */
const char *
file_head(const MigrationFile *file)
{
	static char head[HEAD_BYTES + 1];
	FILE *stream;

	if (file->text != NULL)
		return file->text;
	if (file->layout.is_code ||
		(stream = fopen(file->path, PG_BINARY_R)) == NULL)
		return "";
	head[fread(head, 1, HEAD_BYTES, stream)] = '\0';
	fclose(stream);
	return without_mark(head);
}

/* Return the runner whose own file, such as atlas.sum, is there; or NULL. */
static const Runner *
runner_by_sign(const char *folder, const char **why)
{
	for (const Runner *runner = runners; runner->name; runner++)
		if (runner->sign && access(path_join(folder, runner->sign), F_OK) == 0)
		{
			*why = psprintf("the folder has %s", runner->sign);
			return runner;
		}
	return NULL;
}

/* Return the runner whose patterns at least half of the migrations match. */
static const Runner *
runner_by_names(const History *history, const char **why)
{
	for (const Runner *runner = runners; runner < plain_runner; runner++)
	{
		int matching = 0;
		int others = 0;

		for (int i = 0; i < history->files.count; i++)
		{
			const MigrationPath *file =
				&((MigrationFile *) history->files.items[i])->layout;

			if (file->role == PATH_OTHER || file->role == PATH_DOWN ||
				file->is_code)
				continue;
			matching += file->runner == runner;
			others += file->runner != runner;
		}
		*why = runner->folder ? "of the folder's path" : "of the files' names";
		if (matching > 0 && matching >= others)
			return runner;
	}
	*why = "no name or marker shows another; --runner can name one";
	return plain_runner;
}

/*
 * Return the runner whose markers the newest files have, or NULL.  Those tell
 * best, if the team has changed runners.  But one file may be a mistake, so we
 * take the first runner that has two, or else that of the oldest file.
 */
static const Runner *
runner_by_markers(const History *history, Evidence evidence, const char **why)
{
	const Runner *found = NULL;
	const char *last = NULL; /* a file may be listed twice */

	for (int i = history->files.count - 1; i >= 0; i--)
	{
		const MigrationFile *file = history->files.items[i];
		const char *head = file_head(file);
		const Runner *runner =
			runner_of_markers(head, (int) strlen(head), evidence);

		/* Liquibase alone has no use for a version in the name. */
		if (runner == NULL || runner == runner_named("pg_dump") ||
			(file->layout.version == NULL &&
			 runner != runner_named("Liquibase")))
			continue;
		if (runner == found && strcmp(file->path, last) != 0)
			break;
		last = file->path;
		*why = psprintf("of the markers in %s", file->name);
		found = runner;
	}
	return found;
}

/*
 * Drizzle 1.0 names its files as Prisma does, but keeps a snapshot beside each.
 */
static bool
has_drizzle_snapshots(const History *history)
{
	for (int i = 0; i < history->files.count; i++)
	{
		const MigrationFile *file = history->files.items[i];

		if (access(path_join(path_folder(file->path), "snapshot.json"), F_OK) ==
			0)
			return true;
	}
	return false;
}

/* Is the folder in a Rust crate that uses sqlx, whose files need no marker? */
static bool
is_in_sqlx_crate(const char *folder, const char **why)
{
	for (; strcmp(folder, "/") != 0; folder = path_folder(folder))
	{
		const char *text = text_in(folder, "Cargo.toml");

		if (text != NULL)
		{
			if (!text_mentions(text, "sqlx") || text_mentions(text, "refinery"))
				return false;
			*why = psprintf("%s names it",
							path_shown(path_join(folder, "Cargo.toml")));
			return true;
		}
		if (access(path_join(folder, ".git"), F_OK) == 0)
			break;
	}
	return false;
}

/* Tell apart the runners that name their files as "named" does. */
static const Runner *
runner_among_alike(const History *history, const Runner *named,
				   const char **why)
{
	const Runner *marked = runner_by_markers(history, EVIDENCE_STRONG, why);
	bool has_folders = named == runner_named("Prisma");

	if (has_folders && marked == runner_named("Drizzle"))
		return runner_named("Drizzle-1.0");
	if (marked != NULL)
		return marked;
	if (has_folders && has_drizzle_snapshots(history))
	{
		*why = "a migration has snapshot.json beside it";
		return runner_named("Drizzle-1.0");
	}
	if (has_folders)
		return prisma_of(history->folder, why);
	if (named == plain_runner &&
		(marked = runner_by_markers(history, EVIDENCE_WEAK, why)) != NULL)
		return marked;
	return is_in_sqlx_crate(history->folder, why) ? runner_named("sqlx")
												  : named;
}

const Runner *
detect_runner(const History *history, const char **why)
{
	const Runner *runner = runner_by_sign(history->folder, why);

	if (runner != NULL)
		return runner;
	runner = runner_by_names(history, why);
	if (runner == runner_named("diesel") &&
		access(path_join(history->folder, "migration_lock.toml"), F_OK) == 0)
		runner = runner_named("Prisma");
	if (runner == plain_runner || runner == runner_named("golang-migrate") ||
		runner == runner_named("Prisma"))
		return runner_among_alike(history, runner, why);
	return runner;
}
