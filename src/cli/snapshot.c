/*
 * snapshot.c
 *		idemkey snapshot: a database's schema, sizes and applied versions, as a
 *		file for --schema.
 */
#include "postgres_fe.h"

#include "getopt_long.h"

#include "cli/base/message.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/database.h"
#include "cli/snapshot/catalogs.h"
#include "cli/snapshot/format.h"
#include "cli/snapshot/sql/sql.h"
#include "cli/usage.h"

/* The columns of version_tables.sql */
enum
{
	VERSIONS_DESCRIPTION,
	VERSIONS_TABLE,
	VERSIONS_READABLE,
	VERSIONS_QUERY
};

/* Append a line with this label for each row of a query. */
static void
append_facts(StringInfo out, PGconn *connection, const char *label,
			 const char *query)
{
	PGresult *result = catalogs_query(connection, query, NULL);

	for (int row = 0; row < PQntuples(result); row++)
		appendStringInfo(out, "%s%s\n", label, PQgetvalue(result, row, 0));
	PQclear(result);
}

/* Append each version table that the role may read, and warn of the others. */
static void
append_versions(StringInfo out, PGconn *connection)
{
	PGresult *tables = catalogs_query(connection, version_tables_sql, NULL);

	for (int row = 0; row < PQntuples(tables); row++)
	{
		const char *table = PQgetvalue(tables, row, VERSIONS_TABLE);

		if (*PQgetvalue(tables, row, VERSIONS_READABLE) != 't')
		{
			warn_about(
				"unreadable", table,
				psprintf(
					"the snapshot lacks the versions in %s, since the role may not read all of that table",
					table));
			continue;
		}
		appendStringInfo(out, LABEL_VERSIONS "%s\n",
						 PQgetvalue(tables, row, VERSIONS_DESCRIPTION));
		append_facts(out, connection, LABEL_APPLIED,
					 PQgetvalue(tables, row, VERSIONS_QUERY));
	}
}

/* Nothing is written until all is read, so an error leaves an empty file. */
int
snapshot_main(int argc, char **argv)
{
	const Json *flags = options_read_flags(COMMAND_SNAPSHOT, argc, argv);
	Flags options =
		options_merge(COMMAND_SNAPSHOT, config_find(".", NULL), flags);
	StringInfoData facts;
	PGconn *connection;
	const char *schema;

	if (optind < argc || options.db == NULL)
		fail("snapshot takes --db and no path, and writes to standard output\n"
			 "As in: idemkey snapshot --db \"$DATABASE_URL\" > snapshot.sql");
	connection = database_connect(options.db);
	schema = catalogs_read(connection, false);

	initStringInfo(&facts);
	append_facts(&facts, connection, LABEL_DATE,
				 "SELECT to_json(current_date)");
	append_facts(&facts, connection, LABEL_SIZE, sizes_sql);
	append_versions(&facts, connection);
	catalogs_query(connection, "ROLLBACK", NULL);
	PQfinish(connection);

	printf(SNAPSHOT_HEADER ", for \"idemkey check --schema\"\n%s\n%s\n%s\n",
		   facts.data, schema, SNAPSHOT_TRAILER);
	return EXIT_SUCCESS;
}
