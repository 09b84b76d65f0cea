/*
 * standings.c
 *		Finding which of a history's files are deployed.
 *
 * Three sources can say.  --since gives each file a standing.  --start-after
 * passes over old files.  A snapshot says which files its schema already has,
 * and without --since, that all others are new.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/history/git.h"
#include "cli/history/identity.h"
#include "cli/history/journal.h"
#include "cli/history/sqitch.h"
#include "cli/history/standings.h"
#include "cli/history/start.h"
#include "cli/history/versions.h"

/* Insert a file before the first one that runs after it. */
static void
insert_in_order(History *history, MigrationFile *file)
{
	Array *files = &history->files;
	int position = files->count;

	array_append(files, NULL);
	for (; position > 0; position--)
	{
		MigrationFile *before = files->items[position - 1];

		if (runner_compare_paths(&before->layout, &file->layout) <= 0)
		{
			file->era = before->era;
			break;
		}
		files->items[position] = before;
	}
	files->items[position] = file;
}

/*
 * Add the migrations that the revision has and the disk lacks, since the
 * database has run them.  They are reported on if the whole folder is.
 */
static void
add_absent(History *history, Revision *revision)
{
	Array absent = revision_absent(revision);
	const char *journal = journal_of(history);
	bool is_asked_whole = true;
	char *old_journal;

	for (int i = 0; i < history->files.count; i++)
		is_asked_whole &=
			((MigrationFile *) history->files.items[i])->asked_for;
	for (int i = 0; i < absent.count; i++)
	{
		MigrationFile *file = absent.items[i];

		file->asked_for = is_asked_whole;
		history_adopt(history, file);
		insert_in_order(history, file);
	}
	if (journal != NULL &&
		(old_journal = revision_text(revision, journal)) != NULL)
		journal_date(history, old_journal);
}

/*
 * Is a file new, deployed or edited?  With --run, an entry that has no path is
 * the tool's set-up or another folder's migrations, and counts as deployed.
 */
static void
compare_with_revision(Revisions *revisions, const History *history,
					  MigrationFile *file)
{
	Revision *revision;

	if (file->path == NULL)
	{
		file->standing = file->recorded ? STANDING_DEPLOYED : STANDING_NEW;
		return;
	}
	revision = revision_of(revisions, history->folder ? history->folder
													  : history_folder(file));
	file->standing = revision_standing(revision, file);
	if (file->standing == STANDING_EDITED && !file->layout.is_code &&
		!file->recorded)
		file->deployed_text = revision_text(revision, file->path);
}

/* Set the standings from the revision of --since. */
static void
ask_git(History *history, const char *since)
{
	Revisions revisions = {since};

	for (int i = 0; i < history->files.count; i++)
		compare_with_revision(&revisions, history, history->files.items[i]);
	if (history->plan != NULL)
		sqitch_compare(revision_of(&revisions, history->folder), history);
	else if (history->folder != NULL)
		add_absent(history, revision_of(&revisions, history->folder));
}

static bool
has_versioned_file(const History *history)
{
	for (int i = 0; i < history->files.count; i++)
		if (((MigrationFile *) history->files.items[i])->layout.version != NULL)
			return true;
	return false;
}

/* Would no version table list this file, even if the database has had it? */
static bool
is_never_noted(MigrationFile *file)
{
	return file->path != NULL && file->layout.role == PATH_OTHER &&
		   !looks_like_migration(file);
}

/*
 * Set is_applied from a snapshot.  If it lists no versions, we take it to have
 * the files that --since or --start-after has as deployed.
 */
static void
ask_snapshot(History *history, const Past *past)
{
	bool has_versions =
		history->is_recorded ||
		(history->folder != NULL && versions_mark(history, past->snapshot));
	int count = 0;

	if (!has_versions && past->snapshot->has_tables &&
		has_versioned_file(history))
		warn("\"%s\" does not say which files of \"%s\" are applied, so %s",
			 past->snapshot->file->name, path_shown(history->folder),
			 past->since || past->start_after
				 ? "it is taken to have those that are deployed"
				 : "all are taken as new; --since or --start-after can say");

	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];
		bool is_deployed = file->standing != STANDING_NEW || file->before_start;

		if (!has_versions)
			file->is_applied = is_deployed && past->snapshot->has_tables;
		else if (!history->is_recorded && is_never_noted(file))
			file->is_applied =
				(is_deployed || past->since == NULL) &&
				!begins_with(path_name(file->path), "afterMigrate");

		if (past->since == NULL &&
			(file->is_applied || (file->path == NULL && file->recorded)))
			file->standing = STANDING_DEPLOYED;
		count += file->is_applied && file->path != NULL;
	}
	if (count > 0)
		note(psprintf("%d file%s applied according to \"%s\", and not checked",
					  count, count == 1 ? " is" : "s are",
					  past->snapshot->file->name));
}

/*
 * A new file that sorts before a deployed one, as from an old branch, is
 * checked even if --start-after covers its version.
 */
static void
keep_late_files(const History *history)
{
	bool is_late = false;

	for (int i = history->files.count - 1; i >= 0; i--)
	{
		MigrationFile *file = history->files.items[i];

		is_late |= file->standing != STANDING_NEW &&
				   file->layout.version != NULL && !file->recorded;
		file->is_late = is_late;
		file->before_start &= !is_late;
	}
}

void
standings_find(History *history, const Past *past)
{
	if (past->start_after)
		start_mark(history, past->start_after);
	if (past->since)
	{
		ask_git(history, past->since);
		keep_late_files(history);
	}
	if (past->snapshot)
		ask_snapshot(history, past);
}
