/*
 * history.c
 *		A migration file, and the history that it belongs to.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/history/folder.h"
#include "cli/history/history.h"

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
	return file;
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

const char *
history_folder(const MigrationFile *file)
{
	const char *folder =
		pnstrdup(file->path, Max(file->layout.history_length - 1, 1));

	if (strcmp(file->layout.runner->name, "Flyway") != 0)
		return folder;
	for (const char *above = folder; strcmp(above, "/") != 0;
		 above = path_folder(above))
	{
		if (is_flyway_root(above))
			return above;
	}
	return folder;
}
