/*
 * versions.c
 *		Matching a history's files with a snapshot's applied versions.
 *
 * A database may have several version tables, as when a service has a schema of
 * its own.  We take the one that knows the most of the history's files.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/history/changesets.h"
#include "cli/history/identity.h"
#include "cli/history/versions.h"

/* A row of a version table */
typedef struct Note
{
	const char *key;
	int files; /* how many more files it may stand for */
	const Json *row;
	bool is_taken;
} Note;

/* What a version table says of a history */
typedef struct Match
{
	VersionTable *table;
	Array notes;		 /* sorted by key, with no key twice */
	const char *through; /* every version up to this is applied, or NULL */
	bool knows_last;	 /* has a file that version? */
	Array applied;		 /* MigrationFiles */
	int score;			 /* how many files a row names */
} Match;

static bool
is_of(const VersionTable *table, const char *runner)
{
	return table->runner == runner_named(runner);
}

static bool
notes_only_last(const VersionTable *table)
{
	return is_of(table, "golang-migrate") || is_of(table, "tern");
}

/* Return a column of a row, or an empty string if it is null or absent. */
static const char *
column(const Json *row, const char *name)
{
	const Json *value = json_get(row, name);

	return value && value->text && value->kind != JSON_NULL ? value->text : "";
}

/*
 * Return Flyway's checksum of a file: the CRC-32 of its lines without their
 * ends.
 */
static int32
flyway_checksum(MigrationFile *file)
{
	const char *text = file_text(file);
	uint32 crc = 0xFFFFFFFF;

	for (const char *p = text; *p != '\0'; p++)
	{
		if (*p == '\r' || *p == '\n')
			continue;
		crc ^= (unsigned char) *p;
		for (int bit = 0; bit < BITS_PER_BYTE; bit++)
			crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320 : 0);
	}
	return (int32) ~crc;
}

/* Return the key of a row, in the form of key_of_file(). */
static const char *
key_of_row(const VersionTable *table, const Json *row, const History *history)
{
	const char *first = column(row, ((Json *) row->children.items[0])->key);

	if (is_of(table, "Flyway") && *first == '\0')
		return psprintf("%s %s", path_name(column(row, "script")),
						column(row, "checksum"));
	if (is_of(table, "Liquibase"))
		return changeset_key(column(row, "filename"),
							 psprintf("%s:%s", column(row, "author"), first));
	if (history->runner == runner_named("Drizzle-1.0") &&
		is_of(table, "Drizzle"))
		return column(row, "name");
	return identity_of_version(table->runner, first);
}

/* Return the key that a table would have for a file, or NULL. */
static const char *
key_of_file(const VersionTable *table, MigrationFile *file)
{
	if (file->layout.role == PATH_REPEATABLE)
		return psprintf("%s %d", path_name(file->path), flyway_checksum(file));
	if (is_of(table, "Sqitch"))
		return file->change;
	if (is_of(table, "Drizzle") && !file->layout.own_folder)
		return file->when;
	return is_picked_up(file) ? identity_of(table->runner, &file->layout)
							  : NULL;
}

static int
compare_notes(const void *a, const void *b)
{
	return strcmp((*(Note *const *) a)->key, (*(Note *const *) b)->key);
}

static int
compare_versions(const char *a, const char *b)
{
	return compare_version_numbers(a, (int) strlen(a), b, (int) strlen(b));
}

/*
 * Does a row also stand for the versions below its own?  It does under a runner
 * that notes only its last, and for a baseline.  Atlas begins with its lowest.
 */
static bool
covers_earlier(const Match *match, const Json *row, const char *key)
{
	if (is_of(match->table, "Atlas"))
		return match->through == NULL ||
			   compare_versions(key, match->through) < 0;
	return notes_only_last(match->table) ||
		   strstr(column(row, "type"), "BASELINE") != NULL;
}

/* Fill in a Match's notes. */
static void
read_notes(Match *match, const History *history)
{
	const Array *rows = &match->table->rows->children;
	Array all = {0};

	for (int i = 0; i < rows->count; i++)
	{
		Note *note = pg_malloc(sizeof(Note));

		*note = (Note){key_of_row(match->table, rows->items[i], history), 1,
					   rows->items[i]};

		/* A dirty version has failed, and one note cannot serve two folders. */
		if (strcmp(column(note->row, "dirty"), "true") == 0 ||
			array_search(&match->table->taken, note->key, pg_qsort_strcmp) !=
				NULL)
			note->files = 0;
		array_append(&all, note);
		if (covers_earlier(match, rows->items[i], note->key))
			match->through = note->key;
	}
	array_sort(&all, compare_notes);
	for (int i = 0; i < all.count; i++)
	{
		if (i > 0 && compare_notes(&all.items[i - 1], &all.items[i]) == 0)
			((Note *) match->notes.items[match->notes.count - 1])->files +=
				((Note *) all.items[i])->files;
		else
			array_append(&match->notes, all.items[i]);
	}
}

/* If a Match has a note for a file, and no other file has taken it, take it. */
static bool
take_note(Match *match, const char *key, MigrationFile *file)
{
	Note *note = array_search(&match->notes, &(Note){key}, compare_notes);

	match->knows_last |= note != NULL && note->key == match->through;
	if (note == NULL || note->files == 0)
		return false;
	note->files--;
	note->is_taken = true;
	match->score++;
	if (file->layout.role == PATH_UP && file->old_name == NULL &&
		column(note->row, "script")[0] == 'V')
		file->old_name = column(note->row, "script");
	return true;
}

/* Has a Match a note of this key? */
static bool
has_note(const char *key, void *arg)
{
	Match *match = arg;
	bool found =
		array_search(&match->notes, &(Note){key}, compare_notes) != NULL;

	match->score += found;
	return found;
}

/* Has the database run a file, or for Liquibase, all of its changesets? */
static bool
is_noted(Match *match, MigrationFile *file)
{
	const char *key;

	if (is_of(match->table, "Liquibase"))
		return changesets_left(file->path, file_text(file), has_note, match) ==
			   NULL;
	if ((key = key_of_file(match->table, file)) == NULL)
		return false;
	return take_note(match, key, file);
}

/* Does the table stand for a file that none of its rows names? */
static bool
is_covered(const Match *match, MigrationFile *file)
{
	const char *key = match->through && file->layout.version
						  ? key_of_file(match->table, file)
						  : NULL;

	/* If the folder lacks the last version, the table is another folder's. */
	if (notes_only_last(match->table) && !match->knows_last)
		return false;
	return key != NULL && !(file->standing == STANDING_NEW && file->is_late) &&
		   compare_versions(key, match->through) < 0;
}

/*
 * Match a history with one table.  If two files have one key, its note goes to
 * the one that git has as deployed.
 */
static Match
match_table(const History *history, VersionTable *table)
{
	Match match = {table};

	read_notes(&match, history);
	for (int is_new = 0; is_new <= 1; is_new++)
		for (int i = 0; i < history->files.count; i++)
		{
			MigrationFile *file = history->files.items[i];

			if ((file->standing == STANDING_NEW) == is_new &&
				file->path != NULL && is_noted(&match, file))
				array_append(&match.applied, file);
		}
	for (int i = 0; i < history->files.count; i++)
		if (is_covered(&match, history->files.items[i]))
			array_append(&match.applied, history->files.items[i]);
	return match;
}

/* Is a table one that the history's own runner would have made? */
static bool
is_runners_own(const History *history, const VersionTable *table)
{
	return begins_with(history->runner->name, table->runner->name);
}

/* Warn of the applied migrations that have no file, and of one that failed. */
static void
warn_of_state(const Match *match, const History *history,
			  const Snapshot *snapshot)
{
	const Array *rows = &match->table->rows->children;

	if (rows->count > 0 && strcmp(column(rows->items[0], "dirty"), "true") == 0)
		warn(
			"\"%s\" has version %s as dirty, so %s will run nothing until that is repaired",
			snapshot->file->name, match->through, match->table->runner->name);
	for (int i = 0; i < match->notes.count; i++)
	{
		const Note *note = match->notes.items[i];

		if (note->files > 0 &&
			match->table->runner->missing != MISSING_IGNORED &&
			(note->key != match->through || notes_only_last(match->table)) &&
			column(note->row, "script")[0] != 'R')
			warn_about(
				"unknown version", note->key,
				psprintf(
					"\"%s\" has version %s as applied, and \"%s\" has no such file, so %s may refuse to run",
					snapshot->file->name, note->key,
					path_shown(history->folder), match->table->runner->name));
	}
}

bool
versions_mark(History *history, const Snapshot *snapshot)
{
	Match best = {.score = -1};

	for (int i = 0; i < snapshot->version_tables.count; i++)
	{
		VersionTable *table = snapshot->version_tables.items[i];
		Match match;

		if (table->runner == NULL)
			continue;
		match = match_table(history, table);
		if (match.score > best.score &&
			(match.score > 0 || is_runners_own(history, table)))
			best = match;
	}
	if (best.table == NULL)
		return false;

	for (int i = 0; i < best.applied.count; i++)
		((MigrationFile *) best.applied.items[i])->is_applied = true;
	for (int i = 0; is_of(best.table, "Liquibase") && i < history->files.count;
		 i++)
	{
		MigrationFile *file = history->files.items[i];

		if (!file->is_applied && file->path != NULL)
			file->script =
				changesets_left(file->path, file->text, has_note, &best);
	}
	for (int i = 0; i < best.notes.count; i++)
		if (((Note *) best.notes.items[i])->is_taken)
			array_append(&best.table->taken,
						 ((Note *) best.notes.items[i])->key);
	array_sort(&best.table->taken, pg_qsort_strcmp);
	warn_of_state(&best, history, snapshot);
	return true;
}
