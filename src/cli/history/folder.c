/*
 * folder.c
 *		Listing the SQL files below a folder, and the migrations in code.
 */
#include "postgres_fe.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/stat.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/history/folder.h"
#include "lint/source/runners.h"

/* A folder being listed.  The system's limit on paths bounds the recursion. */
typedef struct Level
{
	const struct Level *parent;
	const char *path;
	const char *prefix; /* its path relative to the top folder */
	struct stat status;
} Level;

static void list_level(const Level *level, Reach reach, Array *found);

/* Does the path have this extension, in any case?  Include the dot. */
bool
has_extension(const char *path, const char *extension)
{
	const char *dot = strrchr(path_name(path), '.');

	return dot && pg_strcasecmp(dot, extension) == 0;
}

/* Has a symbolic link led back to a folder that we are already listing? */
static bool
is_loop(const Level *level)
{
	for (const Level *above = level->parent; above; above = above->parent)
	{
		if (above->status.st_dev == level->status.st_dev &&
			above->status.st_ino == level->status.st_ino)
			return true;
	}
	return false;
}

/* Should we descend into this subfolder? */
static bool
is_within_reach(const Level *level, const char *name, Reach reach)
{
	if (reach == REACH_OWN_FILES)
		return false;
	if (reach != REACH_HISTORY)
		return strcmp(name, "node_modules") != 0 &&
			   strcmp(name, "site-packages") != 0 &&
			   strcmp(name, "__pycache__") != 0 && !is_loop(level);
	return level->parent->parent == NULL && isdigit((unsigned char) name[0]);
}

/*
 * Add a folder's entry to "found" if it is a wanted file, or descend into it.
 */
static void
list_entry(const Level *parent, const char *name, Reach reach, Array *found)
{
	Level entry = {parent, path_join(parent->path, name)};

	/* List a dangling link too, so that reading it reports the error. */
	if (stat(entry.path, &entry.status) != 0 || S_ISREG(entry.status.st_mode))
	{
		if (reach == REACH_ANY_FILE || reach == REACH_OWN_FILES ||
			has_extension(name, ".sql") || runner_classify(entry.path).is_code)
			array_append(found, psprintf("%s%s", parent->prefix, name));
	}
	else if (S_ISDIR(entry.status.st_mode) &&
			 is_within_reach(&entry, name, reach))
	{
		entry.prefix = psprintf("%s%s/", parent->prefix, name);
		list_level(&entry, reach, found);
	}
}

/* Add the wanted files in and below one folder to "found". */
static void
list_level(const Level *level, Reach reach, Array *found)
{
	struct dirent **entries;
	int count = scandir(level->path, &entries, NULL, NULL);

	if (count < 0)
		fail("could not read folder \"%s\": %m", path_shown(level->path));
	for (int i = 0; i < count; i++)
	{
		/* Skip hidden files, which editors and archivers leave behind. */
		if (entries[i]->d_name[0] != '.')
			list_entry(level, entries[i]->d_name, reach, found);
		free(entries[i]);
	}
	free(entries);
}

Array
folder_list(const char *folder, Reach reach)
{
	Level top = {NULL, folder, ""};
	Array found = {0};

	if (stat(folder, &top.status) != 0)
		fail("could not open \"%s\": %m", path_shown(folder));
	list_level(&top, reach, &found);
	array_sort(&found, pg_qsort_strcmp);
	return found;
}
