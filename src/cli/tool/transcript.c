/*
 * transcript.c
 *		Reading what the server wrote down while a migration tool ran.
 */
#include "postgres_fe.h"

#include "common/string.h"
#include "mb/pg_wchar.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/history/folder.h"
#include "cli/tool/sql/sql.h"
#include "cli/tool/transcript.h"
#include "rehearsal/transcript/transcript.h"

/* A larger file that is not SQL is data, and is matched only by its name. */
#define MAX_PROGRAM_BYTES MEGABYTE

bool
transcript_exists(PGconn *connection, const char *data)
{
	const char *values[] = {path_join(data, TRANSCRIPT_FILE), NULL};

	return !PQgetisnull(
		database_query(connection, "SELECT size FROM pg_stat_file($1, true)",
					   values),
		0, 0);
}

/* Convert a row of entries.sql.  Its strings point into the result. */
static ToolStatement *
statement_at(const PGresult *result, int row)
{
	ToolStatement *statement = pg_malloc(sizeof(ToolStatement));

	*statement = (ToolStatement){
		.sql = PQgetvalue(result, row, 0),
		.transaction = PQgetvalue(result, row, 1),
		.begun = *PQgetvalue(result, row, 2) == 't',
		.kind = PQgetvalue(result, row, 3),
		.does_more = *PQgetvalue(result, row, 5) == 't',
		.search_path = PQgetvalue(result, row, 6),
		.lock_timeout = PQgetvalue(result, row, 7),
		.database = PQgetvalue(result, row, 8),
		.is_conditional = *PQgetvalue(result, row, 9) == 't',
	};
	for (char *table = strtok(PQgetvalue(result, row, 4), "\n"); table != NULL;
		 table = strtok(NULL, "\n"))
		array_append(&statement->tables, table);
	return statement;
}

/*
 * Append a file's bytes as a JSON string, or null if they are not text.  A
 * byte order mark stays, since a tool's checksum includes it.
 */
static void
append_contents(StringInfo out, const char *path)
{
	int limit =
		is_sql_name(path) ? MAX_MIGRATION_MB * MEGABYTE : MAX_PROGRAM_BYTES;
	FILE *stream = fopen(path, PG_BINARY_R);
	StringInfoData text;

	initStringInfo(&text);
	if (stream != NULL)
	{
		read_stream(stream, &text, limit);
		fclose(stream);
	}
	append_json(out, stream != NULL && text.len <= limit &&
							 pg_encoding_verifymbstr(PG_UTF8, text.data,
													 text.len) == text.len
						 ? text.data
						 : NULL);
	pg_free(text.data);
}

/* Describe the MigrationFiles for notes.sql. */
static char *
files_as_json(const Array *files)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '[');
	for (int i = 0; i < files->count; i++)
	{
		const MigrationFile *file = files->items[i];

		appendStringInfo(&out, "%s{\"path\":", i > 0 ? "," : "");
		append_json(&out, valid_utf8(file->path));
		appendStringInfoString(&out, ",\"text\":");
		append_contents(&out, file->path);

		/* Django notes a migration under its app's label, which is set here. */
		if (has_extension(file->path, ".py"))
		{
			appendStringInfoString(&out, ",\"app\":");
			append_contents(
				&out,
				path_join(path_folder(path_folder(file->path)), "apps.py"));
		}
		appendStringInfoChar(&out, '}');
	}
	appendStringInfoChar(&out, ']');
	return out.data;
}

/*
 * Add one of a statement's notes.  A tool that rewrites its whole table each
 * time repeats the earlier migrations, so a new one takes priority.
 */
static void
add_note(ToolStatement *statement, MigrationFile *file, const char *value)
{
	bool is_new = file != NULL && file->change == NULL;

	if (is_new && statement->notes_new_file)
		fail(
			"the command of --run marked \"%s\" and \"%s\" as applied at once, so their statements cannot be told apart\n"
			"It must run each migration, and not load a saved schema. For Rails, set SCHEMA to a path that does not exist.",
			statement->noted->name, file->name);
	if (is_new)
		file->change = value;
	if (!statement->notes_new_file)
		statement->noted = file;
	statement->notes_new_file |= is_new;
	statement->is_note = true;
}

Transcript
transcript_read(PGconn *connection, const char *data, const Array *files,
				const Snapshot *snapshot)
{
	Json *known = json_make(JSON_ARRAY, NULL);
	const char *path = path_join(data, TRANSCRIPT_FILE);
	const PGresult *entries =
		database_query(connection, entries_sql, (const char *[]){path, NULL});
	const PGresult *notes;
	Transcript transcript = {0};

	for (int row = 0; row < PQntuples(entries); row++)
		array_append(&transcript.statements, statement_at(entries, row));

	for (int i = 0; snapshot != NULL && i < snapshot->version_tables.count; i++)
		array_append(
			&known->children,
			json_make(
				JSON_STRING,
				((VersionTable *) snapshot->version_tables.items[i])->name));

	/* The planner cannot know that there may be very many values. */
	PQclear(database_query(connection, "SET enable_nestloop = off", NULL));
	notes = database_query(
		connection, notes_sql,
		(const char *[]){path, files_as_json(files), json_text(known), NULL});
	for (int row = 0; row < PQntuples(notes); row++)
	{
		int number = strtoint(PQgetvalue(notes, row, 0), NULL, 10);
		const char *file = result_text(notes, row, 1);

		/* A backend may have added to the file since the first query. */
		if (number < 0 || number >= transcript.statements.count)
			continue;
		add_note(transcript.statements.items[number],
				 file ? files->items[strtoint(file, NULL, 10)] : NULL,
				 PQgetvalue(notes, row, 2));
		if (file != NULL)
			transcript.version_table = PQgetvalue(notes, row, 3);
	}
	return transcript;
}
