/*
 * faults.c
 *		Finding the files that their runner will skip, refuse or run again.
 *
 * These faults are in a file's name, or in its place among the others, so the
 * linter cannot see them.  We send them with the file, and it reports them as
 *it does what a trial has seen.  Those in a file's text are for
 * src/lint/source/demands.c.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/history/faults.h"
#include "cli/history/identity.h"
#include "cli/history/listing.h"
#include "cli/history/settings.h"
#include "cli/report/observation.h"

/* A file, and the key by which its runner knows it */
typedef struct Keyed
{
	const char *key;
	int position;
	MigrationFile *file;
} Keyed;

static void
add_fault(MigrationFile *file, ObservationKind kind, const char *message)
{
	Observation *fault = pg_malloc(sizeof(Observation));

	*fault = (Observation){file->name, .kind = kind, .message = message,
						   .lines = json_make(JSON_ARRAY, NULL)};
	array_append(&file->faults, fault);
}

/* Is the file one of those that we are asked to judge? */
static bool
is_new(const MigrationFile *file)
{
	return file->standing == STANDING_NEW && file->asked_for &&
		   !file->before_start;
}

static const char *
runner_name(const History *history)
{
	return history->runner == plain_runner ? "the runner"
										   : history->runner->name;
}

/* Check that the runner will take a new file for a migration. */
static void
check_taken(const History *history, const Listing *listing, MigrationFile *file)
{
	const Runner *runner = history->runner;

	if (runner->picks_up != NULL && !is_picked_up(file))
		add_fault(
			file,
			looks_like_migration(file) ? OBSERVED_NOT_RUN
									   : OBSERVED_MAYBE_NOT_RUN,
			psprintf(
				"%s will not run this file, since it takes only names like %s",
				runner->name, runner->example));
	else if (listing != NULL && !file->layout.is_code &&
			 !listing_has(listing, file))
		add_fault(file,
				  file->layout.version || history->plan ||
						  looks_like_migration(file)
					  ? OBSERVED_NOT_RUN
					  : OBSERVED_MAYBE_NOT_RUN,
				  psprintf("%s does not list this file, so %s will not run it",
						   listing->name, runner->name));
}

static int
compare_keyed(const void *a, const void *b)
{
	const Keyed *first = *(Keyed *const *) a;
	const Keyed *second = *(Keyed *const *) b;
	int order = strcmp(first->key, second->key);

	if (order == 0)
		order = is_new(first->file) - is_new(second->file);
	return order != 0 ? order : first->position - second->position;
}

/* Check that no new file has the key of another. */
static void
check_keys(const History *history)
{
	Array all = {0};

	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];
		Keyed *keyed = pg_malloc(sizeof(Keyed));

		*keyed = (Keyed){identity_of(history->runner, &file->layout), i, file};
		if (keyed->key != NULL && file->layout.role == PATH_UP &&
			is_picked_up(file) &&
			!(file->layout.is_code && history->runner == plain_runner))
			array_append(&all, keyed);
	}
	array_sort(&all, compare_keyed);

	for (int i = 1; i < all.count; i++)
	{
		const Keyed *first = all.items[i - 1];
		const Keyed *second = all.items[i];

		if (strcmp(first->key, second->key) != 0 || !is_new(second->file))
			continue;
		if (history->runner != plain_runner)
			add_fault(
				second->file, OBSERVED_NOT_RUN,
				psprintf(
					"%s has the same version, so %s will skip one of the two, or refuse to go on",
					first->file->name, history->runner->name));
		else
			warn_about(
				"same version", second->file->name,
				psprintf(
					"\"%s\" and \"%s\" have the same version, and are read in that order",
					first->file->name, second->file->name));
	}
}

/* Drizzle runs an entry only if its "when" is above every one that is applied.
 */
static void
check_dates(const History *history, bool is_one_deploy)
{
	const MigrationFile *latest = NULL;

	for (int pass = !is_one_deploy; pass <= 1; pass++)
		for (int i = 0; i < history->files.count; i++)
		{
			MigrationFile *file = history->files.items[i];
			bool is_later;

			if (file->when == NULL || file->standing == STANDING_DELETED)
				continue;
			is_later = latest == NULL ||
					   strtod(file->when, NULL) > strtod(latest->when, NULL);
			if (pass == 1 && is_new(file) && !is_later)
				add_fault(
					file, OBSERVED_LATE,
					psprintf(
						"The journal's \"when\" for this file is %s, which is not above the %s of %s. Drizzle skips it in silence once that is applied",
						file->when, latest->when, latest->name));
			if (is_later && (!is_one_deploy || file->standing != STANDING_NEW))
				latest = file;
		}
}

/* Check what a runner demands of the sequence of new files. */
static void
check_sequence(const History *history)
{
	const MigrationFile *deployed = NULL; /* the nearest that comes later */
	long expected = 0; /* the folder may lack the oldest files */

	for (int i = history->files.count - 1; i >= 0; i--)
	{
		MigrationFile *file = history->files.items[i];

		if (file->layout.role != PATH_UP)
			continue;
		if (file->standing != STANDING_NEW)
			deployed = file;
		else if (deployed != NULL && is_new(file) && history->plan != NULL)
			add_fault(
				file, OBSERVED_LATE,
				psprintf(
					"The plan has this change before %s, which is deployed, so Sqitch refuses the plan",
					deployed->change));
		else if (deployed != NULL && is_new(file) &&
				 project_sets(history, history->runner->late_setting))
			file->allowances |= ALLOWS_LATE;
	}

	for (int i = 0; history->runner->refuses_gaps && i < history->files.count;
		 i++)
	{
		MigrationFile *file = history->files.items[i];
		long number;

		if (file->layout.version == NULL || !is_picked_up(file))
			continue;
		number = strtol(file->layout.version, NULL, 10);
		if (expected > 0 && number > expected && is_new(file))
			add_fault(
				file, OBSERVED_NOT_RUN,
				psprintf(
					"There is no file %ld, and %s refuses a gap in the numbers",
					expected, history->runner->name));
		expected = number + 1;
	}
}

/* Return the new file that is a deleted one under another name, or NULL. */
static MigrationFile *
renamed_from(const History *history, const MigrationFile *old)
{
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (!is_new(file) || file->layout.role != PATH_UP)
			continue;
		if (file->text == NULL)
			file->text = read_text(file->path, file->name);
		if (strcmp(file->text, old->text) == 0 ||
			runner_compare_versions(&file->layout, &old->layout) == 0)
			return file;
	}
	return NULL;
}

/* Will the runner refuse to go on without the deployed file at this position?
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

	/* Drizzle knows a renamed file by its date, and check_dates() has no
	 * complaint. */
	if (renamed != NULL && renamed->when != NULL &&
		paths_equal(renamed->when, file->when))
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
	if (file->faults.count == 0 && file->script == NULL)
		warn_about(
			"deleted", file->name,
			psprintf(
				"\"%s\" is in revision \"%s\" but not on disk, so a new database will not have what it did",
				file->name, since));
}

/* Flyway compares each applied file's title with the one that it noted. */
static void
check_title(const History *history, MigrationFile *file)
{
	if (history->runner->checks_title && file->old_name != NULL &&
		strcmp(
			text_replace(
				strstr(psprintf("%s__", path_name(file->old_name)), "__"), " ",
				"_"),
			text_replace(strstr(psprintf("%s__", path_name(file->path)), "__"),
						 " ", "_")) != 0)
		add_fault(
			file, OBSERVED_MOVED,
			psprintf(
				"This was deployed as %s. %s refuses to run when a title has changed",
				file->old_name, history->runner->name));
}

/* Check one file that the disk has. */
static void
check_file(const History *history, const Listing *listing, MigrationFile *file)
{
	check_title(history, file);
	if (!is_new(file))
		return;
	check_taken(history, listing, file);
	if (history->runner->lock_setting != NULL)
		file->allowances |= lock_allowances(history, file);
}

/* Report what is wrong with the history as a whole, at its last file that is
 * asked for. */
static void
check_whole(const History *history)
{
	for (int i = history->files.count - 1; history->missing != NULL && i >= 0;
		 i--)
	{
		MigrationFile *file = history->files.items[i];

		if (file->standing == STANDING_DELETED && file->faults.count > 0)
			return;
		if (!file->asked_for || (i > 0 && !is_new(file)))
			continue;
		add_fault(
			file, OBSERVED_NOT_RUN,
			psprintf("%s refuses to run, since it needs %s, which is gone",
					 history->runner->name, history->missing));
		return;
	}
}

void
faults_find(const History *history, const Past *past)
{
	const Listing *listing;

	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (is_new(file) && file->is_applied)
			add_fault(
				file, OBSERVED_PASSED_OVER,
				psprintf(
					"No rule has checked this new file, since \"%s\" has it as applied. If another file had its version there, %s will skip it",
					past->snapshot->name, runner_name(history)));
	}
	if (history->folder == NULL)
		return;

	listing = listing_of(history);
	for (int i = 0; i < history->files.count; i++)
		if (((MigrationFile *) history->files.items[i])->standing ==
			STANDING_DELETED)
			check_deleted(history, listing, i, past->since);
	for (int i = 0; i < history->files.count; i++)
		check_file(history, listing, history->files.items[i]);
	check_keys(history);
	check_dates(history, past->since || past->snapshot || past->in_database);
	check_sequence(history);
	check_whole(history);
}
