/*
 * script.c
 *		The statements of a migration, as the server splits and describes them.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/arguments.h"
#include "cli/base/query.h"
#include "cli/database.h"
#include "cli/rehearsal/script.h"

static const char query[] =
	"SELECT line, statement, data, obstacle, resumes, traits, subject, names,"
	" CASE WHEN $4 THEN query END, placeholders"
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
		.traits = strtoint(PQgetvalue(result, row, 5), NULL, 10),
		.subject = PQgetvalue(result, row, 6),
		.names = PQgetvalue(result, row, 7),
		.query = result_text(result, row, 8),
		.placeholders = PQgetvalue(result, row, 9),
	};
}

static SentScript *
load(PGconn *connection, const Flags *options, MigrationFile *file, bool down,
	 bool with_queries)
{
	const char *values[] = {NULL, json_text(options->json),
							down ? "true" : "false",
							with_queries ? "true" : "false"};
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

SentScript *
script_load(PGconn *connection, const Flags *options, MigrationFile *file,
			bool down)
{
	return load(connection, options, file, down, false);
}

SentScript *
script_load_queries(PGconn *connection, const Flags *options,
					MigrationFile *file)
{
	return load(connection, options, file, false, true);
}

bool
statement_names(const SentStatement *statement, const char *name)
{
	size_t length = strlen(name);

	for (const char *p = statement->names; p != NULL && *p != '\0';
		 p = strchr(p + 1, '\n'))
	{
		if (pg_strncasecmp(p + 1, name, length) == 0 && p[length + 1] == '\n')
			return true;
	}
	return false;
}

bool
script_has_only(const SentScript *script, int traits)
{
	for (int i = 0; i < script->count; i++)
	{
		if (!statement_has(&script->statements[i], traits))
			return false;
	}
	return true;
}

bool
script_has(const SentScript *script, int traits)
{
	for (int i = 0; i < script->count; i++)
	{
		if (statement_has(&script->statements[i], traits))
			return true;
	}
	return false;
}

bool
script_may_commit_twice(const SentScript *script)
{
	if (script->count <= 1)
		return script_has(script, TRAIT_BLOCK | TRAIT_CONCURRENT);
	for (int i = 1; i < script->count - 1; i++)
	{
		if (statement_has(&script->statements[i],
						  TRAIT_COMMITS | TRAIT_ROLLS_BACK))
			return true;
	}
	return !statement_has(&script->statements[0], TRAIT_BEGINS);
}

bool
script_is_simple(const SentScript *script)
{
	return script_has_only(script, TRAIT_DDL) &&
		   !script_may_commit_twice(script);
}

bool
scripts_have(const Array *scripts, int traits)
{
	for (int i = 0; i < scripts->count; i++)
	{
		if (script_has(scripts->items[i], traits))
			return true;
	}
	return false;
}

bool
scripts_name(const Array *scripts, const char *name)
{
	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int index = 0; index < script->count; index++)
		{
			if (statement_names(&script->statements[index], name))
				return true;
		}
	}
	return false;
}

bool
scripts_are_only_ddl(const Array *scripts)
{
	for (int i = 0; i < scripts->count; i++)
	{
		if (!script_has_only(scripts->items[i], TRAIT_DDL))
			return false;
	}
	return true;
}
