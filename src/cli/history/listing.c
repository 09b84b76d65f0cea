/*
 * listing.c
 *		The file in which some runners list their migrations.
 *
 * It is Drizzle's journal, atlas.sum, Sqitch's plan, or a Liquibase changelog
 * that includes files by name.  The runner will not run a file that it lacks.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/words.h"
#include "cli/history/folder.h"
#include "cli/history/journal.h"
#include "cli/history/listing.h"

/* How many folders above its migrations we look for a root changelog */
#define MOST_LEVELS 2

static Listing *
read_listing(const History *history, const char *path)
{
	Listing *listing = pg_malloc(sizeof(Listing));

	*listing =
		(Listing){path_shown(path), read_text(path, path_shown(path)), history};
	return listing;
}

/* Does a Listing name any file of its history? */
static bool
names_any(const Listing *listing)
{
	for (int i = 0; i < listing->history->files.count; i++)
		if (listing_has(listing, listing->history->files.items[i]))
			return true;
	return false;
}

/*
 * Join the changelogs near a folder that include its files by name.  Returns
 * NULL if there is none, or if any includes whole folders.
 */
static const Listing *
liquibase_listing(const History *history)
{
	const char *folder = history->folder;
	Listing *all = NULL;

	for (int level = 0; level <= MOST_LEVELS;
		 level++, folder = path_folder(folder))
	{
		Array names = access(folder, R_OK) == 0
						  ? folder_list(folder, REACH_OWN_FILES)
						  : (Array){0};

		for (int i = 0; i < names.count; i++)
		{
			Listing *one;

			if (text_match(
					names.items[i],
					"(change|master|main|root|liquibase).*\\.(xml|ya?ml|json)$") ==
				NULL)
				continue;
			one = read_listing(history, path_join(folder, names.items[i]));
			if (strstr(one->text, "includeAll") != NULL)
				return NULL;
			if (all != NULL)
				all->text = psprintf("%s\n%s", all->text, one->text);
			else if (names_any(one))
				all = one;
		}
	}
	return all;
}

const Listing *
listing_of(const History *history)
{
	const char *path = history->plan ? history->plan : journal_of(history);
	const Listing *listing;

	if (path != NULL)
	{
		listing = read_listing(history, path);
		return history->plan || strstr(listing->text, "\"entries\"") ? listing
																	 : NULL;
	}
	if (history->runner == runner_named("Liquibase"))
		return liquibase_listing(history);
	if (history->runner != runner_named("Atlas"))
		return NULL;
	path = path_join(history->folder, history->runner->sign);
	listing = access(path, F_OK) == 0 ? read_listing(history, path) : NULL;
	return listing && strstr(listing->text, "h1:") ? listing : NULL;
}

/* Does a script in Sqitch's plan have this name, as in psql's \ir? */
static bool
is_included(const History *history, const char *name)
{
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (file->change != NULL && text_mentions(file_text(file), name))
			return true;
	}
	return false;
}

bool
listing_has(const Listing *listing, const MigrationFile *file)
{
	const char *name = path_name(file->path);

	if (listing->history->plan != NULL)
		return file->change != NULL || strchr(name, '@') ||
			   is_included(listing->history, name);
	if (listing->history->runner == runner_named("Drizzle"))
		return strstr(listing->text,
					  psprintf("\"%.*s\"", (int) (strrchr(name, '.') - name),
							   name)) != NULL;
	for (const char *p = listing->text; (p = strstr(p, name)) != NULL; p++)
		if (p == listing->text || strchr("/\\\"' \t\n", p[-1]) != NULL)
			return true;
	return false;
}
