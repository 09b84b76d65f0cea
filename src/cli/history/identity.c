/*
 * identity.c
 *		Which files a runner takes for migrations, and how it tells them apart.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/string.h"

#include "cli/base/file.h"
#include "cli/base/words.h"
#include "cli/history/identity.h"
#include "lint/source/markers.h"

#define DIGITS "0123456789"

/* Write a version with dots, and without the zeroes that do not count. */
static char *
dotted(const char *version, int length)
{
	char *parts = pnstrdup(version, length);
	char *result = "";

	for (char *part = strtok(parts, "._-"); part; part = strtok(NULL, "._-"))
		result = psprintf("%s%s.", result, part + strspn(part, "0"));
	for (length = (int) strlen(result);
		 length > 0 && result[length - 1] == '.';)
		result[--length] = '\0';
	return result;
}

char *
identity_of_version(const Runner *runner, const char *version)
{
	if (runner->identity == IDENTITY_VERSION ||
		runner->identity == IDENTITY_NUMBER)
		return dotted(version, (int) strlen(version));
	if (runner->identity == IDENTITY_NAME && pg_str_endswith(version, ".sql"))
		return pnstrdup(version, strlen(version) - strlen(".sql"));
	return pg_strdup(version);
}

char *
identity_of(const Runner *runner, const MigrationPath *file)
{
	const char *name = file->path + file->history_length;
	const char *end = file->own_folder ? strchr(name, '/') : strrchr(name, '.');
	char *stem = end ? pnstrdup(name, end - name) : pg_strdup(name);

	if (runner->identity == IDENTITY_NAME)
		return stem;
	if (file->version == NULL)
		return NULL;
	switch (runner->identity)
	{
		case IDENTITY_NUMBER:
			return dotted(file->version, (int) strspn(file->version, DIGITS));
		case IDENTITY_DIGITS:
			return pnstrdup(file->version, strspn(file->version, DIGITS));
		case IDENTITY_PREFIX:
			stem[strcspn(stem, "_")] = '\0';
			return file->own_folder ? text_replace(stem, "-", "") : stem;
		default:
			return dotted(file->version, file->version_length);
	}
}

/* Return a file's path below its history's folder, as it is spelt on disk. */
static const char *
own_name(const MigrationFile *file)
{
	return file->path + file->layout.history_length;
}

bool
is_picked_up(const MigrationFile *file)
{
	const char *pattern = file->layout.runner->picks_up;

	return pattern == NULL || file->layout.is_code || file->path == NULL ||
		   text_match(own_name(file), pattern) != NULL;
}

bool
is_beside_migration(const MigrationFile *file)
{
	return file->layout.own_folder && file->layout.role == PATH_OTHER &&
		   (access(path_join(path_folder(file->path), "migration.sql"), F_OK) ==
				0 ||
			access(path_join(path_folder(file->path), "up.sql"), F_OK) == 0);
}

bool
looks_like_migration(MigrationFile *file)
{
	const char *text;

	if (is_beside_migration(file))
		return false;
	if (text_match(own_name(file), "^([VvBb]?[_-]*[0-9]|[Rr]_)") != NULL)
		return true;
	text = file_text(file);
	return runner_of_markers(text, (int) strlen(text), EVIDENCE_STRONG) ==
		   file->layout.runner;
}
