/*
 * script.c
 *		The statements of a migration, as the extension splits them.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/arguments.h"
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
script_load(PGconn *connection, const Flags *options, const MigrationFile *file,
			bool down)
{
	const char *values[] = {NULL, options_text(options),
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
