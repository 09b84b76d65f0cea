/*
 * detect.c
 *		Finding the runner of a folder whose file names do not show it.
 *
 * The linter sees one file at a time, and a file need not have a marker: a
 * Drizzle file of one statement has none.  So we look at the folder's other
 * files.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/json.h"
#include "cli/history/detect.h"
#include "lint/source/markers.h"

/* How much of each file we search for markers */
#define HEAD_BYTES 8192

/* The first version of Prisma that sends a file's statements separately */
#define PRISMA_SPLITS "7.4"

/* Return the runner whose own file, such as atlas.sum, is there; or NULL. */
static const Runner *
runner_by_sign(const char *folder)
{
	for (const Runner *runner = runners; runner->name; runner++)
		if (runner->sign && access(path_join(folder, runner->sign), F_OK) == 0)
			return runner;
	return NULL;
}

/*
 * Return the runner whose markers are near the start of a file, or NULL.  If
 * the file is unreadable, that is reported later, when its text is needed.
 */
static const Runner *
runner_by_head(const MigrationFile *file)
{
	FILE *stream = file->layout.is_code ? NULL : fopen(file->path, PG_BINARY_R);
	char head[HEAD_BYTES];
	int length;

	if (stream == NULL)
		return NULL;
	length = (int) fread(head, 1, sizeof(head), stream);
	fclose(stream);
	return runner_of_markers(head, length, EVIDENCE_STRONG);
}

/* Return the version of Prisma that a package.json asks for, or NULL. */
static const char *
prisma_version_in(const char *path)
{
	static const char *const lists[] = {"devDependencies", "dependencies"};
	const char *name = path_shown(path);
	const Json *package = json_parse(read_text(path, name), name);

	for (int i = 0; package->kind == JSON_OBJECT && i < lengthof(lists); i++)
	{
		const Json *list = json_get(package, lists[i]);
		const Json *range =
			list && list->kind == JSON_OBJECT ? json_get(list, "prisma") : NULL;

		if (range && range->kind == JSON_STRING)
			return range->text + strspn(range->text, "^~>= v");
	}
	return NULL;
}

/*
 * Does the project use a Prisma that sends statements separately?  The nearest
 * package.json that names Prisma gives the version.
 */
static bool
has_splitting_prisma(const char *folder)
{
	for (; strcmp(folder, "/") != 0; folder = path_folder(folder))
	{
		const char *path = path_join(folder, "package.json");
		const char *version =
			access(path, R_OK) == 0 ? prisma_version_in(path) : NULL;

		if (version != NULL)
			return compare_version_numbers(
					   version, (int) strspn(version, "0123456789."),
					   PRISMA_SPLITS, strlen(PRISMA_SPLITS)) >= 0;
	}
	return false;
}

/* Do other runners name their files in the same way? */
static bool
has_common_names(const Runner *runner)
{
	return runner == plain_runner || runner == runner_named("golang-migrate") ||
		   runner == runner_named("Prisma");
}

const Runner *
detect_runner(const History *history)
{
	const Runner *found = runner_by_sign(history->folder);
	bool is_prisma = false;

	/* The newest file tells best, if the team has changed runners. */
	for (int i = history->files.count - 1; i >= 0 && found == NULL; i--)
	{
		const MigrationFile *file = history->files.items[i];

		is_prisma |= file->layout.runner == runner_named("Prisma");
		if (file->layout.version && has_common_names(file->layout.runner))
			found = runner_by_head(file);
	}
	if (found == NULL && is_prisma && has_splitting_prisma(history->folder))
		return runner_named("Prisma-7.4");
	return found;
}
