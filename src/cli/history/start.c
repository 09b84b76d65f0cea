/*
 * start.c
 *		--start-after: passing over the files up to a version.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/history/start.h"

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

		if (file->change != NULL && strcmp(file->change, name) == 0)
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

/* Set before_start by comparing versions. */
static void
mark_versions(const History *history, const char *version)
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

void
start_mark(const History *history, const char *version)
{
	if (!mark_recorded_start(history, version))
		mark_versions(history, version);
}
