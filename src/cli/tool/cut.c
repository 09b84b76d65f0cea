/*
 * cut.c
 *		Cutting a transcript into migrations.
 *
 * The cuts are at the notes.  A note is a write to the version table that names
 * a migration.  Most tools note a migration after they run it, and some before,
 * so we first find out which.  Either way, the statements between two notes of
 * the same migration belong to that migration.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/tool/cut.h"

#define DEFAULT_SEARCH_PATH "\"$user\", public"

typedef struct Cutting
{
	const Array *statements;
	const char *database;	  /* the one with the version table */
	const char *lock_timeout; /* as the tool set it for all migrations */
	Array files;
} Cutting;

/* Return the position of the first note from "start" on, or else the count. */
static int
next_note(const Array *statements, int start)
{
	while (start < statements->count &&
		   !((ToolStatement *) statements->items[start])->is_note)
		start++;
	return start;
}

/*
 * Return the nearest statement before (step -1) or after (step 1) a note that
 * does a migration's work.  Returns NULL on reaching another note, the set-up
 * or the end.
 */
static const ToolStatement *
work_beside(const Array *statements, int setup, int note, int step)
{
	for (int i = note + step; i >= setup && i < statements->count; i += step)
	{
		const ToolStatement *statement = statements->items[i];

		if (statement->is_note)
			break;
		if (is_work(statement))
			return statement;
	}
	return NULL;
}

/* Are a note and a statement in one transaction?  "work" may be NULL. */
static bool
is_with(const ToolStatement *note, const ToolStatement *work)
{
	return work != NULL && strcmp(note->transaction, work->transaction) == 0;
}

/*
 * Does the tool note a migration before it runs it?  A note that shares its
 * transaction with the work on only one side shows the order.  Failing that,
 * notes come first if there is no work before the first note, and some after
 * the last note of a new file.
 */
static bool
notes_come_first(const Array *statements, int setup)
{
	int first = next_note(statements, setup);
	int votes = 0;
	bool ends_with_work = false;

	for (int i = first; i < statements->count; i = next_note(statements, i + 1))
	{
		const ToolStatement *note = statements->items[i];
		const ToolStatement *later = work_beside(statements, setup, i, 1);

		if (!note->notes_new_file)
			continue;
		votes += is_with(note, later) -
				 is_with(note, work_beside(statements, setup, i, -1));
		ends_with_work = later != NULL;
	}
	if (votes != 0)
		return votes > 0;
	return ends_with_work && work_beside(statements, setup, first, -1) == NULL;
}

/*
 * Append a statement to file->recorded.  "begun" says that it follows a BEGIN.
 */
static void
add_recorded(MigrationFile *file, const char *sql, const char *transaction,
			 bool begun)
{
	Json *recorded = json_make(JSON_OBJECT, NULL);

	json_set(recorded, "sql", json_make(JSON_STRING, sql));
	json_set(recorded, "transaction", json_make(JSON_STRING, transaction));
	json_set(recorded, "begun",
			 json_make(JSON_LITERAL, begun ? "true" : "false"));
	array_append(&file->recorded->children, recorded);
}

/*
 * The linter and a rehearsal give each file a new session.  So begin a file
 * with the settings that its first statement had.
 */
static void
add_settings(const Cutting *cutting, MigrationFile *file,
			 const ToolStatement *first)
{
	if (strcmp(first->search_path, DEFAULT_SEARCH_PATH) != 0)
		add_recorded(file,
					 psprintf("SELECT set_config('search_path', %s, false)",
							  quoted_literal(first->search_path)),
					 first->begun ? first->transaction : "search_path",
					 first->begun);
	if (strcmp(cutting->lock_timeout, "0") != 0)
		add_recorded(
			file, psprintf("SET lock_timeout = %s", cutting->lock_timeout),
			first->begun ? first->transaction : "lock_timeout", first->begun);
}

/*
 * Return the file that gets a migration's statements, appending it to the list
 * unless it is already last.  If "noted" is NULL, or the tool is running it
 * again, as for a second tenant's schema, that is an entry with no path.
 */
static MigrationFile *
file_for(Cutting *cutting, MigrationFile *noted)
{
	Array *files = &cutting->files;
	MigrationFile *last =
		files->count > 0 ? files->items[files->count - 1] : NULL;
	bool is_other = noted == NULL || (noted->recorded != NULL && noted != last);

	if (last != NULL && (is_other ? last->path == NULL : noted == last))
		return last;
	last = is_other ? migration_file(NULL, "<other migrations>") : noted;
	last->text = last->text ? last->text : "";
	last->recorded = json_make(JSON_ARRAY, NULL);
	array_append(files, last);
	return last;
}

/*
 * Give the statements from "start" up to "end" to a migration.  We drop the
 * bookkeeping, except that if "noted" is NULL we keep the DDL of the tool's own
 * tables, which a migration may refer to.
 */
static void
assign(Cutting *cutting, MigrationFile *noted, int start, int end)
{
	MigrationFile *file = file_for(cutting, noted);
	bool has_settings = false;

	for (int i = start; i < end; i++)
	{
		const ToolStatement *statement = cutting->statements->items[i];

		if (strcmp(statement->database, cutting->database) != 0 ||
			(statement->is_bookkeeping &&
			 (noted || !is_of_kind(statement, "utility"))))
			continue;
		if (!has_settings && !is_of_kind(statement, "control"))
		{
			add_settings(cutting, file, statement);
			has_settings = true;
		}
		file->has_work |= is_work(statement);
		add_recorded(file, statement->sql, statement->transaction,
					 statement->begun);
	}
}

/*
 * Return where the last migration ends, for a tool whose notes come first.
 * That is at the last bookkeeping after its work, if there is any.  What
 * follows is the tool's own doing, such as loading a seed.
 */
static int
end_of_last(const Array *statements, int start)
{
	int end = statements->count;
	bool has_worked = false;

	for (int i = start; i < statements->count; i++)
	{
		const ToolStatement *statement = statements->items[i];

		has_worked |= is_work(statement);
		if (has_worked && statement->is_bookkeeping)
			end = i;
	}
	return end;
}

Array
cut_transcript(const Transcript *transcript)
{
	const Array *statements = &transcript->statements;
	int setup = transcript->setup;
	bool notes_first = notes_come_first(statements, setup);
	int start = setup;
	int end = next_note(statements, start);
	Cutting cutting = {
		statements, ((ToolStatement *) statements->items[end])->database,
		((ToolStatement *) statements->items[setup])->lock_timeout};
	MigrationFile *previous = NULL;

	assign(&cutting, NULL, 0, setup);
	for (; end < statements->count; end = next_note(statements, start))
	{
		MigrationFile *noted =
			((ToolStatement *) statements->items[end])->noted;

		/* The note itself may be a DO block that does the work too. */
		assign(&cutting, notes_first ? previous : noted, start, end);
		assign(&cutting, noted, end, end + 1);
		previous = noted;
		start = end + 1;
	}
	if (notes_first &&
		((ToolStatement *) statements->items[start - 1])->notes_new_file)
		assign(&cutting, previous, start, end_of_last(statements, start));

	/* No file of ours depends on the other folders' last migrations. */
	if (((MigrationFile *) cutting.files.items[cutting.files.count - 1])
			->path == NULL)
		cutting.files.count--;
	return cutting.files;
}
