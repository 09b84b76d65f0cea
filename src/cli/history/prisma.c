/*
 * prisma.c
 *		Finding which version of Prisma a project uses.
 *
 * From 7.4 on, Prisma sends a file's statements separately.  package.json has
 * only a range, so we prefer the lock file, which has what is installed.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/words.h"
#include "cli/history/prisma.h"

#define FIRST_TO_SPLIT "7.4"

#define SPACE "[[:space:]]*"
#define VERSION "([0-9]+\\.[0-9.]+)"

/* A file, and a pattern whose last group is a version or a range in it */
typedef struct VersionSource
{
	const char *file;
	const char *pattern;
} VersionSource;

static const VersionSource lock_files[] = {
	{"package-lock.json",
	 "[\"/]prisma\":" SPACE "\\{" SPACE "\"version\":" SPACE "\"" VERSION},
	{"pnpm-lock.yaml", "\n  /?prisma[@/]" VERSION},
	{"yarn.lock", "(^|\n)\"?prisma@[^\n]*\n +version:? \"?" VERSION},
	{"bun.lock", "\\[\"prisma@" VERSION},
	{"node_modules/prisma/package.json", "\"version\":" SPACE "\"" VERSION},
};

/* A script may be named "prisma" too, so the value must look like a range. */
static const VersionSource manifest = {
	"package.json",
	"\"prisma\"" SPACE ":" SPACE
	"\"([0-9^~<>=*][^\"]*|v[0-9][^\"]*|latest|catalog:[^\"]*)\""};
static const VersionSource catalog = {
	"pnpm-workspace.yaml", "\n +[\"']?prisma[\"']?: *[\"']?([^\"'\r\n ]+)"};

/* Would installing this range today give a Prisma that splits files? */
static bool
admits_splitting(const char *range)
{
	const char *version = range + strspn(range, "^~<>= v");
	int length = (int) strspn(version, "0123456789.");
	int major = (int) strcspn(version, ".");

	if (length == 0 || range[0] == '>')
		return true;
	if (range[0] == '^' || (range[0] != '<' && length <= major + 1))
		return compare_version_numbers(version, Min(major, length),
									   FIRST_TO_SPLIT, 1) >= 0;
	return compare_version_numbers(version, length, FIRST_TO_SPLIT,
								   strlen(FIRST_TO_SPLIT)) >= (range[0] == '<');
}

/*
 * Return the version in a lock file's text, or NULL.  A workspace may have
 * several, and we then take the first that has the range's major version.
 */
static const char *
locked_version(const char *text, const char *pattern, const char *range)
{
	const char *wanted = range ? range + strspn(range, "^~>= v") : "";
	const char *first = NULL;
	const char *version;

	while (text != NULL && (version = text_match_next(&text, pattern)) != NULL)
	{
		if (strtol(version, NULL, 10) == strtol(wanted, NULL, 10))
			return version;
		first = first ? first : version;
	}
	return first;
}

/* If a folder's file has a range, set *range to it, and *why to say so. */
static void
read_range(const char *folder, const VersionSource *source, const char **range,
		   const char **why)
{
	const char *text = text_in(folder, source->file);

	if (text == NULL || (text = text_match(text, source->pattern)) == NULL)
		return;
	*range = text;
	*why = psprintf("%s asks for prisma %s",
					path_shown(path_join(folder, source->file)), text);
}

/* The search goes up from the folder, and ends with the git repository. */
const Runner *
prisma_of(const char *folder, const char **why)
{
	const char *range = NULL;

	for (; strcmp(folder, "/") != 0; folder = path_folder(folder))
	{
		if (range == NULL)
			read_range(folder, &manifest, &range, why);
		if (range != NULL && begins_with(range, "catalog:"))
			read_range(folder, &catalog, &range, why);

		for (int i = 0; i < lengthof(lock_files); i++)
		{
			const char *version =
				locked_version(text_in(folder, lock_files[i].file),
							   lock_files[i].pattern, range);

			if (version == NULL)
				continue;
			*why = psprintf("%s has prisma %s",
							path_shown(path_join(folder, lock_files[i].file)),
							version);
			return runner_named(admits_splitting(version) ? "Prisma-7.4"
														  : "Prisma");
		}
		if (access(path_join(folder, ".git"), F_OK) == 0)
			break;
	}
	return runner_named(range && admits_splitting(range) ? "Prisma-7.4"
														 : "Prisma");
}
