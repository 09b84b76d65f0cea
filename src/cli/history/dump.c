/*
 * dump.c
 *		Reading the file given to --schema.
 *
 * "pg_dump > FILE" makes the file even if it fails.  Without a schema the
 * linter finds less, so a failed dump would let a migration pass.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/history/dump.h"

#define DUMP_HEADER "-- PostgreSQL database dump"
#define DUMP_TRAILER DUMP_HEADER " complete"
#define DUMP_SETTING "SET check_function_bodies = "
#define DUMP_ERROR "pg_dump: error: "

/* Skip white space, comments and psql's commands. */
static const char *
first_statement(const char *text)
{
	for (;;)
	{
		const char *end;

		text += strspn(text, " \t\f\r\n;");
		if (strncmp(text, "--", 2) == 0 || text[0] == '\\')
			text += strcspn(text, "\r\n");
		else if (strncmp(text, "/*", 2) == 0 && (end = strstr(text, "*/")))
			text = end + 2;
		else
			return text;
	}
}

MigrationFile *
read_dump(const char *path)
{
	MigrationFile *file = read_single_file(path, "<schema>");
	const char *first = first_statement(file->text);
	const char *header = strstr(file->text, DUMP_HEADER);

	if (first[0] == '\0')
		fail(
			"%s: the schema is empty\n"
			"Did the command that wrote it fail? For a new database, leave out --schema.",
			file->name);
	if (strncmp(first, DUMP_ERROR, strlen(DUMP_ERROR)) == 0)
		fail("%s: the schema is an error message: %.*s", file->name,
			 (int) strcspn(first, "\r\n"), first);
	if (header != NULL && header < first && !strstr(header, DUMP_TRAILER))
		warn("\"%s\" lacks pg_dump's last lines, so it may be cut short",
			 file->name);
	file->is_schema = true;
	file->is_dump = strstr(file->text, DUMP_SETTING) != NULL;
	if (file->is_dump)
		file->transaction = "off";
	return file;
}
