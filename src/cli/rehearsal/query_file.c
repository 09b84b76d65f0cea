/*
 * query_file.c
 *		Reading the application's statements from the file of --queries.
 *
 * The file is SQL, or a CSV export of pg_stat_statements with a header.  Either
 * way the server splits it.
 */
#include "postgres_fe.h"

#include "cli/base/csv.h"
#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/history/folder.h"
#include "cli/rehearsal/query_file.h"

/* What pg_stat_statements shows in place of another role's statement */
#define HIDDEN_QUERY "<insufficient privilege>"

/*
 * pg_stat_statements puts $n in place of every constant, even where the grammar
 * allows no parameter.  We rewrite the two such places that are common.
 */
static const char select_query[] =
	"SELECT n, s.query FROM (SELECT n, regexp_replace(regexp_replace(query,"
	" '\\m(date|interval|timestamp|timestamptz|time)\\s+(\\$\\d+)', '\\2::\\1', 'gi'),"
	" '\\mextract\\s*\\(\\s*(\\$\\d+)\\s+from\\M', 'pg_catalog.extract(\\1::text,', 'gi')"
	" FROM json_array_elements_text($1) WITH ORDINALITY AS export (query, n))"
	" AS e (n, text), idemkey.list_statements("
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

/* Have the server split each row of an export.  "rows" are their texts. */
static void
read_export(Array *queries, PGconn *connection, const MigrationFile *file,
			const Json *rows)
{
	PGresult *result = database_query(connection, select_query,
									  (const char *[]){json_text(rows), NULL});

	for (int row = 0; row < PQntuples(result); row++)
		if (strcmp(PQgetvalue(result, row, 1), HIDDEN_QUERY) == 0)
			warn("%s has rows that say " HIDDEN_QUERY
				 "\nExport it as a member of pg_read_all_stats.",
				 file->name);
		else
			add_query(queries,
					  psprintf("row %s of %s", PQgetvalue(result, row, 0),
							   file->name),
					  result_text(result, row, 1));
}

Array
query_file_read(PGconn *connection, const Flags *options, MigrationFile *file)
{
	const Json *rows = csv_column(file->text, "query", file->name);
	Array queries = {0};

	if (rows != NULL)
		read_export(&queries, connection, file, rows);
	else if (has_extension(file->name, ".csv") ||
			 has_extension(file->name, ".tsv"))
		fail(
			"%s: the first line is not a header that has a column \"query\"\n"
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
