/*
 * database.c
 *		The connection on which we lint: to the user's database or a scratch
 *		server.
 */
#include "postgres_fe.h"

#include <signal.h>

#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/database.h"
#include "cli/scratch/server.h"
#include "cli/snapshot/catalogs.h"

#define UNDEFINED_SCHEMA "3F000"
#define UNDEFINED_FUNCTION "42883"
#define SYSTEM_ERRORS "58"
#define INTERNAL_ERRORS "XX"

/* The sizes that a linter in the database would see, as pg_dump 18 has them */
static const char sizes_query[] =
	"SELECT string_agg(format('SELECT pg_restore_relation_stats(''schemaname'', %L,"
	" ''relname'', %L, ''relpages'', %L, ''reltuples'', %L);',"
	"  nspname, relname, relpages, reltuples::bigint), '')"
	" FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
	" WHERE c.oid >= 16384 AND relkind IN ('r', 'm') AND reltuples >= 0";

static PGcancel *volatile cancel;
static bool is_scratch =
	true; /* is the open connection to the scratch server? */

/*
 * Signal handler.  Cancel our query before exiting, or the user's server would
 * keep working until it had rows to send.
 */
static void
cancel_and_die(int signal_number)
{
	char ignored[256];

	/* libpq documents this as safe in a signal handler. */
	if (cancel)
		PQcancel(cancel, ignored, sizeof(ignored));
	raise(signal_number);
}

PGconn *
database_connect(const char *conninfo)
{
	const char *keywords[] = {"fallback_application_name", "dbname",
							  "client_encoding", NULL};
	const char *values[] = {"idemkey", conninfo, "UTF8", NULL};
	PGconn *connection = PQconnectdbParams(keywords, values, true);
	struct sigaction action = {.sa_handler = cancel_and_die,
							   .sa_flags = SA_RESETHAND | SA_NODEFER};

	if (PQstatus(connection) != CONNECTION_OK)
		fail("could not connect to the database: %s",
			 PQerrorMessage(connection));
	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	cancel = PQgetCancel(connection);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	return connection;
}

/*
 * Can this role run this release's linter in the database?  Another release's
 * linter may not know our options.
 */
static bool
has_linter(PGconn *connection)
{
	PGresult *result = PQexec(
		connection,
		"SELECT FROM pg_catalog.pg_extension, pg_catalog.pg_proc p"
		" JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace"
		" WHERE extname = 'idemkey' AND extversion = '" IDEMKEY_VERSION "'"
		" AND nspname = 'idemkey' AND proname = 'lint_files'"
		" AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')"
		" AND pg_catalog.has_function_privilege(p.oid, 'EXECUTE')");
	bool found = PQntuples(result) > 0;

	PQclear(result);
	return found;
}

/* Return SQL from which the linter learns a database's schema and sizes. */
static char *
read_schema(PGconn *connection)
{
	const char *schema = catalogs_read(connection, true);
	const PGresult *sizes = catalogs_query(connection, sizes_query, NULL);

	catalogs_query(connection, "ROLLBACK", NULL);
	return psprintf("%s%s", schema, PQgetvalue(sizes, 0, 0));
}

static void
disconnect(PGconn *connection)
{
	cancel = NULL;
	PQfinish(connection);
}

PGconn *
database_open(const Flags *options, char **schema)
{
	PGconn *connection = options->db ? database_connect(options->db) : NULL;
	int major = PQserverVersion(connection) / 10000;

	if (connection != NULL && !has_linter(connection))
	{
		*schema = read_schema(connection);
		disconnect(connection);
		connection = NULL;
	}
	is_scratch = connection == NULL;
	if (is_scratch)
		connection = scratch_start(options->pg_config);
	if (options->db && PQserverVersion(connection) / 10000 != major)
		warn("the database is PostgreSQL %d, but the files are read as by "
			 "PostgreSQL %d; --pg-config can name another installation",
			 major, PQserverVersion(connection) / 10000);

	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	return connection;
}

/* Close the connection, and stop the scratch server if it was used. */
void
database_close(PGconn *connection)
{
	disconnect(connection);
	if (is_scratch)
		scratch_stop();
	is_scratch = true;
}

/* Did the query fail because idemkey.lint_files() does not exist? */
static bool
lacks_linter(const PGresult *result)
{
	/* An error that has a context was raised inside the linter. */
	return (result_has_sqlstate(result, UNDEFINED_SCHEMA) ||
			result_has_sqlstate(result, UNDEFINED_FUNCTION)) &&
		   PQresultErrorField(result, PG_DIAG_CONTEXT) == NULL;
}

void
database_fail(PGconn *connection, const PGresult *result)
{
	if (is_scratch &&
		(lacks_linter(result) || result_has_sqlstate(result, SYSTEM_ERRORS) ||
		 result_has_sqlstate(result, INTERNAL_ERRORS)))
		scratch_distrust();

	if (PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) == NULL)
		fail("lost the %s: %s", is_scratch ? "scratch server" : "database",
			 PQerrorMessage(connection));
	fail("%s",
		 result_add_field(database_message(result), result, PG_DIAG_CONTEXT));
}
