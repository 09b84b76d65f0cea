/*
 * history.c
 *		A migration file, and the history that it belongs to.
 */
#include "postgres_fe.h"

#include <ctype.h>
#include <unistd.h>

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/history/folder.h"
#include "cli/history/history.h"

/* Is each migration of this folder a folder of its own, as in Prisma? */
static bool
has_migration_folders(const char *folder)
{
	static const char *last_folder;
	static bool found;
	Array below;

	if (paths_equal(folder, last_folder) || access(folder, R_OK) != 0)
		return found && paths_equal(folder, last_folder);
	below = folder_list(folder, REACH_HISTORY);
	last_folder = folder;
	found = false;
	for (int i = 0; i < below.count && !found; i++)
		found = runner_classify(below.items[i]).own_folder;
	return found;
}

/*
 * Put a misnamed file in a migration's own folder into that migration's
 * history.
 */
static void
join_outer_history(MigrationFile *file)
{
	const char *own = path_folder(file->path);

	if (isdigit((unsigned char) path_name(own)[0]) &&
		has_migration_folders(path_folder(own)))
	{
		file->layout.own_folder = true;
		file->layout.history_length = (int) (path_name(own) - own);
	}
}

/* Make a MigrationFile, without reading it.  "path" may be NULL. */
MigrationFile *
migration_file(const char *path, const char *name)
{
	MigrationFile *file = pg_malloc0(sizeof(MigrationFile));
	char *spelling = pg_strdup(path ? path : name);

	/* The runners' patterns expect ".sql" in lower case. */
	if (has_extension(spelling, ".sql"))
		strlcpy(strrchr(spelling, '.'), ".sql", sizeof(".sql"));
	file->path = path;
	file->name = valid_utf8(name);
	file->layout = runner_classify(spelling);
	if (path != NULL && file->layout.role == PATH_OTHER && is_sql_name(path))
		join_outer_history(file);
	return file;
}

const char *
file_text(MigrationFile *file)
{
	if (file->text == NULL)
		file->text = read_text(file->path, file->name);
	return file->text;
}

MigrationFile *
read_single_file(const char *path, const char *name_of_input)
{
	MigrationFile *file;

	if (strcmp(path, "-") == 0)
		file = migration_file(NULL, name_of_input);
	else
		file = migration_file(path_absolute(path), path);
	file->text = read_text(file->path, file->name);
	return file;
}

/* Is this Flyway's conventional folder?  Flyway reads all folders below it. */
bool
is_flyway_root(const char *folder)
{
	return strcmp(path_name(folder), "migration") == 0;
}

void
history_adopt(const History *history, MigrationFile *file)
{
	if (history->runner != plain_runner)
		file->runner = file->layout.runner = history->runner;
}

const char *
history_folder(const MigrationFile *file)
{
	const char *folder =
		pnstrdup(file->path, Max(file->layout.history_length - 1, 1));

	/* A name such as V2_title.sql is Flyway's with a mistake. */
	if (file->layout.runner != runner_named("Flyway") &&
		!(file->layout.version != NULL && path_name(file->path)[0] == 'V'))
		return folder;
	for (const char *above = folder; strcmp(above, "/") != 0;
		 above = path_folder(above))
	{
		if (is_flyway_root(above))
			return above;
	}
	return folder;
}
