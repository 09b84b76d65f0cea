/*
 * settings.c
 *		Finding whether a project changes one of its runner's defaults.
 *
 * Such a setting may be in the runner's configuration, in a build file, in a CI
 * job or in code.  So we have git search the whole project for any spelling of
 * it, and only once a finding depends on that.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/words.h"
#include "cli/history/git.h"
#include "cli/history/settings.h"

/* The last search, which the next file of its history is likely to repeat */
static struct
{
	const History *history;
	const char *pattern;
	bool is_found;
} last;

/* Return the nearest file that configures Flyway's own command, or NULL. */
static const char *
flyway_configuration(const History *history)
{
	static const char *const names[] = {"flyway.conf", "flyway.toml",
										"conf/flyway.conf"};

	for (int i = 0; i < lengthof(names); i++)
	{
		const char *folder = folder_with(history->folder, names[i]);

		if (folder != NULL)
			return path_join(folder, names[i]);
	}
	return NULL;
}

/* Does a line that is not a comment, or in a migration or a manual, match? */
static bool
search(const History *history, const char *pattern)
{
	const char *top = folder_with(history->folder, ".git");
	const char *configuration = flyway_configuration(history);
	const char *line = psprintf("^[^#]*(%s)", pattern);
	const char *argv[] = {"grep", "--untracked", "-qiIE",  "-e", line,
						  "--",	  ":!*.sql",	 ":!*.md", NULL};

	for (char *rest = configuration
						  ? read_text(configuration, path_shown(configuration))
						  : NULL;
		 rest != NULL;)
	{
		char *text = strsep(&rest, "\n");

		for (char *p = text; *p != '\0'; p++)
			*p = pg_ascii_tolower(*p);
		if (text_match(text, line) != NULL)
			return true;
	}
	return top != NULL && git_succeeds(top, argv);
}

bool
project_sets(const History *history, const char *pattern)
{
	if (pattern == NULL)
		return false;
	if (last.history != history || last.pattern != pattern)
		last.is_found = search(history, pattern);
	last.history = history;
	last.pattern = pattern;
	return last.is_found;
}

/* Without a file of Flyway's own, the setting may well come from elsewhere. */
int
lock_allowances(const History *history, MigrationFile *file)
{
	if (!text_mentions(file_text(file), "concurrently"))
		return 0;
	if (project_sets(history, history->runner->lock_setting))
		return ALLOWS_CONCURRENTLY;
	return flyway_configuration(history) ? FORBIDS_CONCURRENTLY : 0;
}
