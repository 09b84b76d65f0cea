/*
 * query_file.c
 *		Reading the application's statements from the file of --queries.
 *
 * The file is SQL, or a CSV export of pg_stat_statements with a header.  Either
 * way the server splits it.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/base/words.h"
#include "cli/rehearsal/query_file.h"

#define NAME_CHARACTERS                                                        \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/*
 * pg_stat_statements puts $n in place of every constant, even where the grammar
 * allows no parameter.  We rewrite the two such places that are common.
 */
static const char select_query[] =
	"SELECT n, s.query FROM (SELECT row_number() OVER (), regexp_replace(regexp_replace(query,"
	" '\\m(date|interval|timestamp|timestamptz|time)\\s+(\\$\\d+)', '\\2::\\1', 'gi'),"
	" '\\mextract\\s*\\(\\s*(\\$\\d+)\\s+from\\M', 'pg_catalog.extract(\\1::text,', 'gi')"
	" FROM pg_temp.export) AS e (n, text), idemkey.list_statements("
	"  jsonb_build_array(jsonb_build_object('name', 'query.sql', 'script', coalesce(text, ''))), '{}', false) AS s"
	" WHERE s.query IS NOT NULL";

/* An export also has DDL and the like, for which the server gives no text. */
static void
add_query(Array *queries, const char *place, const char *text)
{
	AppQuery *query;

	if (text == NULL)
		return;
	query = pg_malloc(sizeof(AppQuery));
	*query = (AppQuery){place, text};
	array_append(queries, query);
}

/*
 * If the first line is a header with a column "query", return the definitions
 * of a table for its columns.  Otherwise return NULL.
 */
static char *
csv_columns(const char *text)
{
	char *header = pnstrdup(text, strcspn(text, "\r\n"));
	StringInfoData columns;
	bool has_query = false;

	initStringInfo(&columns);
	for (const char *field = header; field != NULL; field = strchr(field, ','))
	{
		bool is_query;

		field += *field == ',';
		is_query =
			!has_query &&
			(field[*field == '"'] == 'q' || field[*field == '"'] == 'Q') &&
			text_mentions(pnstrdup(field, strcspn(field, ", ")), "query") &&
			strchr(",\"", field[(*field == '"') + strlen("query")]) != NULL;
		if (*field != '"' &&
			strchr(",", field[strspn(field, NAME_CHARACTERS)]) == NULL)
			return NULL;
		appendStringInfo(&columns, "%s%s text", columns.len > 0 ? ", " : "",
						 is_query ? "query"
								  : psprintf("other_%d", columns.len));
		has_query |= is_query;
	}
	return has_query ? columns.data : NULL;
}

/* Have the server read an export, into a table with these columns. */
static void
read_csv(Array *queries, PGconn *connection, const MigrationFile *file,
		 const char *columns)
{
	int length = (int) strlen(file->text);
	PGresult *result;

	while (length > 0 && strchr("\r\n", file->text[length - 1]) != NULL)
		length--;
	PQclear(
		database_query(connection,
					   psprintf("BEGIN; CREATE TEMP TABLE export (%s);"
								"COPY export FROM STDIN (FORMAT csv, HEADER)",
								columns),
					   NULL));
	PQputCopyData(connection, file->text, length);
	PQputCopyEnd(connection, NULL);
	result = PQgetResult(connection);
	if (PQresultStatus(result) != PGRES_COMMAND_OK)
		fail("%s: could not read the file as CSV: %s", file->name,
			 PQerrorMessage(connection));

	result = database_query(connection, select_query, NULL);
	for (int row = 0; row < PQntuples(result); row++)
		add_query(
			queries,
			psprintf("row %s of %s", PQgetvalue(result, row, 0), file->name),
			result_text(result, row, 1));
	PQclear(database_query(connection, "ROLLBACK", NULL));
}

Array
query_file_read(PGconn *connection, const Flags *options, MigrationFile *file)
{
	const char *columns = csv_columns(file->text);
	Array queries = {0};

	if (columns != NULL)
		read_csv(&queries, connection, file, columns);
	else if (pg_str_endswith(file->name, ".csv") ||
			 pg_str_endswith(file->name, ".tsv"))
		fail(
			"%s: the first line is not a header, with commas, that has a column \"query\"\n"
			"Export it with: \\copy (SELECT query FROM pg_stat_statements) TO 'queries.csv' CSV HEADER",
			file->name);
	else
	{
		const SentScript *script =
			script_load_queries(connection, options, file);

		for (int i = 0; i < script->count; i++)
			add_query(&queries,
					  psprintf("%s:%d", file->name, script->statements[i].line),
					  script->statements[i].query);
	}
	if (queries.count == 0)
		fail("%s: the file has no query", file->name);
	return queries;
}
