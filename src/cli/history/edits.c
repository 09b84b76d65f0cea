/*
 * edits.c
 *		Deployed files that have been deleted, renamed or reworded.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/history/edits.h"
#include "cli/history/fault.h"
#include "cli/history/settings.h"
#include "lint/source/markers.h"

/* Return the new file that is a deleted one under another name, or NULL. */
static MigrationFile *
renamed_from(const History *history, const MigrationFile *old)
{
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (!is_new(file) || file->layout.role != PATH_UP)
			continue;
		if (strcmp(file_text(file), old->text) == 0 ||
			runner_compare_versions(&file->layout, &old->layout) == 0)
			return file;
	}
	return NULL;
}

/*
 * Will the runner refuse to go on without the deployed file at this position?
 */
static bool
is_missed(const History *history, int position)
{
	bool precedes_file = false;
	bool is_last_deployed = true;

	for (int i = position + 1; i < history->files.count; i++)
	{
		const MigrationFile *later = history->files.items[i];

		if (later->layout.role == PATH_BASELINE)
			return false;
		if (later->layout.role != PATH_UP)
			continue;
		precedes_file |= later->standing != STANDING_DELETED;
		is_last_deployed &= later->standing == STANDING_NEW;
	}
	switch (history->runner->missing)
	{
		case MISSING_IGNORED:
			return false;
		case MISSING_REFUSED_BEFORE_ANOTHER:
			return precedes_file;
		case MISSING_REFUSED_IF_LAST:
			return is_last_deployed;
		default:
			return true;
	}
}

/* Check a deployed file that this branch has deleted or renamed. */
static void
check_deleted(const History *history, const Listing *listing, int position,
			  const char *since)
{
	MigrationFile *file = history->files.items[position];
	MigrationFile *renamed = renamed_from(history, file);
	bool is_refused =
		(listing != NULL && listing_has(listing, file)) ||
		(is_missed(history, position) &&
		 !project_sets(history, history->runner->missing_setting));

	/* Drizzle knows a renamed file by its date. */
	if (renamed != NULL && renamed->when != NULL &&
		paths_equal(renamed->when, file->deployed_when))
	{
		renamed->standing = strcmp(renamed->text, file->text) == 0
								? STANDING_DEPLOYED
								: STANDING_EDITED;
		file->script = "";
	}
	else if (renamed != NULL)
		add_fault(renamed,
				  history->runner == plain_runner ? OBSERVED_MAYBE_MOVED
												  : OBSERVED_MOVED,
				  psprintf("This was deployed as %s. Under its new name, %s %s",
						   file->name, runner_name(history),
						   is_refused ? "refuses to run" : "runs it again"));
	else if (is_refused)
		add_fault(
			file, OBSERVED_MOVED,
			psprintf(
				"This file is deployed and has been deleted, so %s refuses to run",
				history->runner->name));
	if (!is_refused && (renamed == NULL || history->runner == plain_runner))
		warn_about(
			"deleted", file->name,
			psprintf(
				"\"%s\" is in revision \"%s\" but not on disk, so a new database will not have what it did",
				file->name, since));
}

/* Return a name from its "__" on.  Flyway takes a space for an underscore. */
static const char *
title_of(const char *path)
{
	const char *name = psprintf("%s__", path_name(path));

	return text_replace(strstr(name, "__"), " ", "_");
}

/* Flyway compares each applied file's title with the one that it noted. */
static void
check_title(const History *history, MigrationFile *file)
{
	if (history->runner->checks_title && file->old_name != NULL &&
		strcmp(title_of(file->old_name), title_of(file->path)) != 0)
		add_fault(
			file, OBSERVED_MOVED,
			psprintf(
				"This was deployed as %s. %s refuses to run when a title has changed",
				file->old_name, history->runner->name));
}

/*
 * Return a file's forward SQL, without blank lines, lines of comment or an
 * opening comment.
 */
static char *
forward_sql(const Runner *runner, const char *text)
{
	MarkerScan scan = {text, (int) strlen(text)};
	const Marker *marker;
	StringInfoData sql;
	char *rest;

	while ((marker = marker_next(&scan, runner)) != NULL &&
		   marker->kind != MARKER_DOWN)
		continue;
	rest = pnstrdup(text, marker ? scan.start : scan.length);
	rest += strspn(rest, " \t\r\n");
	if (begins_with(rest, "/*") && strstr(rest, "*/") != NULL)
		rest = strstr(rest, "*/") + strlen("*/");

	initStringInfo(&sql);
	for (char *line = strtok(rest, "\r\n"); line; line = strtok(NULL, "\r\n"))
	{
		line += strspn(line, " \t");
		if (*line != '\0' && !begins_with(line, "--"))
			appendStringInfo(&sql, "%s\n", line);
	}
	return sql.data;
}

/* An edit that leaves the forward SQL as it was matters only to a checksum. */
static void
check_edit(const History *history, MigrationFile *file)
{
	const Runner *runner = history->runner;

	if (file->standing != STANDING_EDITED || file->deployed_text == NULL ||
		file->layout.version == NULL || runner->checks_text ||
		runner == plain_runner)
		return;
	if (strcmp(forward_sql(runner, file_text(file)),
			   forward_sql(runner, file->deployed_text)) != 0)
		return;
	file->standing = STANDING_DEPLOYED;
	add_fault(
		file, OBSERVED_REWORDED,
		psprintf(
			"This file has changed since it was deployed, but not in what it applies, and %s does not mind",
			runner->name));
}

void
edits_check(const History *history, const Listing *listing, const char *since)
{
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (file->standing == STANDING_DELETED)
			check_deleted(history, listing, i, since);
		check_title(history, file);
		check_edit(history, file);
	}
}
