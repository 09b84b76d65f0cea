/*
 * bookkeeping.c
 *		Telling a migration tool's own statements from those of its migrations.
 *
 * A statement is bookkeeping if it uses only the tool's tables.  Those are the
 * version table, and such others as a lock table.  We know the others because a
 * tool creates its tables before it asks which migrations have run.  But a
 * table from that time is the application's if a migration names or alters it.
 */
#include "postgres_fe.h"

#include "cli/base/words.h"
#include "cli/tool/bookkeeping.h"

/* A set-up with more tables than this has loaded the application's schema. */
#define MAX_TOOL_TABLES 8

/*
 * The set-up ends when the tool first reads its version table.  If it does not
 * do so before its first note, the set-up ends when it has defined that table.
 */
static int
length_of_setup(const Transcript *transcript)
{
	int length = 0;

	for (int i = 0;; i++)
	{
		const ToolStatement *statement = transcript->statements.items[i];

		if (statement->is_note)
			return length;
		if (!array_has_string(&statement->tables, transcript->version_table))
			continue;
		if (is_of_kind(statement, "read"))
			return i + 1;
		if (is_of_kind(statement, "utility"))
			length = i + 1;
	}
}

/* Is a table from the set-up the application's, and not the tool's? */
static bool
is_applications(const Array *statements, int setup, const char *table)
{
	for (int i = setup; i < statements->count; i++)
	{
		const ToolStatement *statement = statements->items[i];

		if ((is_of_kind(statement, "utility") &&
			 array_has_string(&statement->tables, table) &&
			 !statement->is_conditional) ||
			(statement->notes_new_file &&
			 text_mentions(statement->noted->text, strrchr(table, '.') + 1)))
			return true;
	}
	return false;
}

/* List the tool's own tables.  The set-up is the first "setup" statements. */
static Array
tool_tables(const Transcript *transcript, int setup)
{
	const Array *statements = &transcript->statements;
	Array defined = {0};
	Array tables = {0};

	for (int i = 0; i < setup; i++)
	{
		const ToolStatement *statement = statements->items[i];

		if (is_of_kind(statement, "utility") && statement->tables.count > 0)
			array_add_string(&defined, statement->tables.items[0]);
	}

	array_append(&tables, transcript->version_table);
	for (int i = 0; defined.count <= MAX_TOOL_TABLES && i < defined.count; i++)
	{
		if (!is_applications(statements, setup, defined.items[i]))
			array_append(&tables, defined.items[i]);
	}
	return tables;
}

void
bookkeeping_mark(Transcript *transcript)
{
	Array tables;

	transcript->setup = length_of_setup(transcript);
	tables = tool_tables(transcript, transcript->setup);

	for (int i = 0; i < transcript->statements.count; i++)
	{
		ToolStatement *statement = transcript->statements.items[i];

		statement->is_bookkeeping =
			statement->tables.count > 0 && !statement->does_more;
		for (int n = 0; n < statement->tables.count; n++)
			statement->is_bookkeeping &=
				array_has_string(&tables, statement->tables.items[n]);
	}
}
