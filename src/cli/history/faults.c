/*
 * faults.c
 *		Finding the files that their runner will skip, refuse or run again.
 *
 * These faults are in a file's name, or in its place among the others, so the
 * linter cannot see them.  We send them with the file, and it reports them as
 * it does what a trial has seen.  edits.c finds those of deployed files, and
 * src/lint/source/demands.c those in a file's text.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/history/detect.h"
#include "cli/history/edits.h"
#include "cli/history/fault.h"
#include "cli/history/faults.h"
#include "cli/history/identity.h"
#include "cli/history/listing.h"
#include "cli/history/settings.h"
#include "lint/source/markers.h"

/* A file, and the key by which its runner knows it */
typedef struct Keyed
{
	const char *key;
	int position;
	MigrationFile *file;
} Keyed;

/* If no name suits the runner, it has probably been set to take other names. */
static bool
picks_up_any(const History *history)
{
	for (int i = 0; i < history->files.count; i++)
		if (is_picked_up(history->files.items[i]))
			return true;
	return false;
}

/* Return the other runner whose markers a file has, if that matters. */
static const Runner *
foreign_markers(const Runner *runner, const MigrationFile *file)
{
	const char *head;
	const Runner *marked;

	if (!(runner->demands & DEMANDS_UP))
		return NULL;
	head = file_head(file);
	marked = runner_of_markers(head, (int) strlen(head), EVIDENCE_STRONG);
	return marked != runner ? marked : NULL;
}

/* Check that the runner will take a new file for a migration. */
static void
check_taken(const History *history, const Listing *listing, MigrationFile *file)
{
	const Runner *runner = history->runner;
	const Runner *marked = foreign_markers(runner, file);

	if (marked != NULL && is_picked_up(file))
		add_fault(
			file, OBSERVED_NOT_RUN,
			psprintf("This file has the markers of %s, so %s will not run it",
					 marked->name, runner->name));
	else if (runner->picks_up != NULL && !is_picked_up(file))
		add_fault(
			file,
			looks_like_migration(file) && picks_up_any(history)
				? OBSERVED_NOT_RUN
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

		/*
		 * Flyway may be set to read only one of two folders, as for two
		 * vendors.
		 */
		if (history->runner != plain_runner)
			add_fault(
				second->file,
				paths_share_history(&first->file->layout, &second->file->layout)
					? OBSERVED_NOT_RUN
					: OBSERVED_MAYBE_NOT_RUN,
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

/*
 * Return the date under which a database that has run a file has it, or NULL.
 */
static const char *
applied_date(const MigrationFile *file)
{
	return file->deployed_when ? file->deployed_when : file->when;
}

/* Is a date above that of an applied file?  The file may be NULL. */
static bool
is_after(const char *when, const MigrationFile *applied)
{
	return applied == NULL ||
		   strtod(when, NULL) > strtod(applied_date(applied), NULL);
}

/* Drizzle runs an entry exactly if its "when" is above all that are applied. */
static void
check_dates(const History *history, bool is_one_deploy)
{
	const MigrationFile *latest = NULL;

	for (int i = 0; i < history->files.count; i++)
	{
		const MigrationFile *file = history->files.items[i];

		if (file->standing != STANDING_NEW && applied_date(file) != NULL &&
			is_after(applied_date(file), latest))
			latest = file;
	}
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (file->when == NULL)
			continue;
		if (is_new(file) && !is_after(file->when, latest))
			add_fault(
				file, OBSERVED_LATE,
				psprintf(
					"The journal's \"when\" for this file is %s, which is not above the %s of %s. Drizzle skips it in silence once that is applied",
					file->when, applied_date(latest), latest->name));
		else if (file->standing != STANDING_NEW && is_after(file->when, latest))
			add_fault(
				file, OBSERVED_MOVED,
				"This file is deployed, and the journal now dates it after all that are, so Drizzle runs it again");
		else if (!is_one_deploy && is_after(file->when, latest))
			latest = file;
	}
}

/* Check the new files that come before a deployed one. */
static void
check_late_files(const History *history)
{
	const MigrationFile *deployed = NULL; /* the nearest that comes later */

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
}

/* Check that no new file leaves a gap in the numbers. */
static void
check_gaps(const History *history)
{
	long expected = 0; /* the folder may lack the oldest files */

	for (int i = 0; i < history->files.count; i++)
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

/* Check one file that the disk has. */
static void
check_file(const History *history, const Listing *listing, MigrationFile *file)
{
	if (!is_new(file))
		return;
	check_taken(history, listing, file);
	if (history->runner->lock_setting != NULL)
		file->allowances |= lock_allowances(history, file);
}

/*
 * Report what is wrong with the history as a whole, at its last file that is
 * asked for.
 */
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
					past->snapshot->file->name, runner_name(history)));
	}
	if (history->folder == NULL)
		return;

	listing = listing_of(history);
	edits_check(history, listing, past->since);
	for (int i = 0; i < history->files.count; i++)
		check_file(history, listing, history->files.items[i]);
	check_keys(history);
	check_dates(history, past->since || past->snapshot || past->in_database);
	check_late_files(history);
	if (history->runner->refuses_gaps)
		check_gaps(history);
	check_whole(history);
}
