/*
 * script.c
 *		The statements of a migration, as the extension splits them.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "common/string.h"

#include "cli/arguments.h"
#include "cli/base/query.h"
#include "cli/database.h"
#include "cli/rehearsal/script.h"

static const char query[] =
	"SELECT line, statement, data, obstacle, resumes, changes_data"
	" FROM idemkey.list_statements($1, $2, $3)";

/* Convert a row.  Its strings point into the result, which is never freed. */
static SentStatement
statement_at(const PGresult *result, int row)
{
	return (SentStatement){
		.line = strtoint(PQgetvalue(result, row, 0), NULL, 10),
		.text = result_text(result, row, 1),
		.data = result_text(result, row, 2),
		.unsendable = result_text(result, row, 3),
		.resumes = *PQgetvalue(result, row, 4) == 't',
		.changes_data = *PQgetvalue(result, row, 5) == 't',
	};
}

SentScript *
script_load(PGconn *connection, const Flags *options, MigrationFile *file,
			bool down)
{
	const char *values[] = {NULL, json_text(options->json),
							down ? "true" : "false"};
	SentScript *script = pg_malloc(sizeof(SentScript));
	StringInfoData files;
	PGresult *result;

	initStringInfo(&files);
	appendStringInfoChar(&files, '[');
	append_file(&files, file, server_name(file, options), options);
	appendStringInfoChar(&files, ']');
	values[0] = files.data;
	result = PQexecParams(connection, query, lengthof(values), NULL, values,
						  NULL, NULL, 0);
	if (PQresultStatus(result) != PGRES_TUPLES_OK)
		database_fail(connection, result);
	pg_free(files.data);

	*script =
		(SentScript){file, pg_malloc(PQntuples(result) * sizeof(SentStatement)),
					 PQntuples(result)};
	for (int i = 0; i < script->count; i++)
		script->statements[i] = statement_at(result, i);
	return script;
}

static bool
is_name_character(char c)
{
	return IS_HIGHBIT_SET(c) || isalnum((unsigned char) c) || c == '_';
}

static bool
has_word_at(const char *text, const char *word, size_t length)
{
	return pg_strncasecmp(text, word, length) == 0 &&
		   !is_name_character(text[length]);
}

bool
statement_begins(const SentStatement *statement, const char *words)
{
	while (statement->text != NULL && *words != '\0')
	{
		size_t length = strcspn(words, " ");

		if (has_word_at(statement->text, words, length))
			return true;
		words += length + (words[length] == ' ');
	}
	return false;
}

bool
text_mentions(const char *text, const char *name)
{
	size_t length = strlen(name);

	for (const char *p = text; p != NULL && length > 0 && *p != '\0'; p++)
	{
		if ((p == text || !is_name_character(p[-1])) &&
			has_word_at(p, name, length))
			return true;
	}
	return false;
}

bool
scripts_mention(const Array *scripts, const char *name)
{
	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int index = 0; index < script->count; index++)
		{
			if (text_mentions(script->statements[index].text, name))
				return true;
		}
	}
	return false;
}

static bool
is_only_ddl(const SentScript *script)
{
	for (int i = 0; i < script->count; i++)
	{
		const SentStatement *statement = &script->statements[i];

		if (statement->changes_data ||
			!statement_begins(
				statement,
				"alter begin comment commit create drop grant revoke set") ||
			(text_mentions(statement->text, "table") &&
			 text_mentions(statement->text, "select") &&
			 !text_mentions(statement->text, "grant")))
			return false;
	}
	return true;
}

bool
scripts_are_only_ddl(const Array *scripts)
{
	for (int i = 0; i < scripts->count; i++)
	{
		if (!is_only_ddl(scripts->items[i]))
			return false;
	}
	return true;
}

bool
script_may_commit_twice(const SentScript *script)
{
	const SentStatement *first = script->statements;

	if (script->count <= 1)
		return script->count == 1 &&
			   (statement_begins(first, "do call") ||
				text_mentions(first->text, "concurrently"));
	for (int i = 1; i < script->count - 1; i++)
	{
		if (statement_begins(&script->statements[i],
							 "commit end rollback abort"))
			return true;
	}
	return !statement_begins(first, "begin start");
}

bool
script_is_simple(const SentScript *script)
{
	return is_only_ddl(script) && !script_may_commit_twice(script);
}
