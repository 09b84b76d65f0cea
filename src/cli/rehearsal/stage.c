/*
 * stage.c
 *		The stage: the database in which migrations are rehearsed.
 *
 * It does not have the extension, since a migration may want to create that.
 * So we read the definitions of the comparison functions beforehand, and create
 * them in pg_temp in each session that needs them.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/database.h"
#include "cli/rehearsal/stage.h"
#include "cli/scratch/copies.h"

#define FIRST_DATABASE "postgres"

/*
 * We disable sequential scans, so that even a small sample is read by index
 * where it can be.  A full scan that we then report would happen on a large
 * table too.
 */
#define SESSION_SETTINGS                                                       \
	"-c session_preload_libraries=idemkey_lint -c plan_cache_mode=auto "       \
	"-c max_parallel_workers=0 -c track_counts=on -c enable_seqscan=off"

/*
 * Override what a migration may have set, and do not fire its event triggers.
 */
#define INSPECTOR_SETTINGS                                                        \
	"-c session_replication_role=replica -c role=none -c search_path=pg_catalog " \
	"-c default_transaction_read_only=off -c statement_timeout=0"

static const char definitions_query[] =
	"SELECT string_agg(replace(pg_get_functiondef(oid),"
	"  'FUNCTION idemkey.', 'FUNCTION pg_temp.'), ';')"
	" FROM pg_proc WHERE pronamespace = 'idemkey'::regnamespace AND proname IN"
	"  ('rows_image', 'schema_image', 'changed_rows', 'changed_objects')";

static const char *definitions;
const char *stage_database;

PGresult *
stage_query(PGconn *inspector, const char *query, const char *const *values)
{
	int count = 0;
	PGresult *result;

	while (values != NULL && values[count] != NULL)
		count++;
	result = count == 0 ? PQexec(inspector, query)
						: PQexecParams(inspector, query, count, NULL, values,
									   NULL, NULL, 0);

	if (PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) != NULL)
		fail("%s", database_message(result));
	if (PQresultStatus(result) == PGRES_FATAL_ERROR)
		fail("lost the scratch server: %s", PQerrorMessage(inspector));
	return result;
}

static PGconn *
connect_quietly(const char *name, const char *settings)
{
	PGconn *connection = copies_connect(name, settings);

	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	return connection;
}

/* Run a command in database "where".  The format is that of SQL's format(). */
static void
administer(const char *where, const char *format, const char *first,
		   const char *second)
{
	PGconn *connection = connect_quietly(where, INSPECTOR_SETTINGS);
	PGresult *command =
		stage_query(connection, "SELECT format($1, $2::text, $3::text)",
					(const char *[]){format, first, second, NULL});

	PQclear(stage_query(connection, PQgetvalue(command, 0, 0), NULL));
	PQclear(command);
	PQfinish(connection);
}

void
stage_begin(PGconn *connection)
{
	definitions =
		PQgetvalue(stage_query(connection, definitions_query, NULL), 0, 0);
	stage_database = FIRST_DATABASE;
	PQfinish(connection);
	copies_begin();
	administer(stage_database, "DROP SCHEMA %I CASCADE", "idemkey", "");
}

PGconn *
stage_session(int fatal_commit)
{
	char settings[sizeof(SESSION_SETTINGS) + 64];

	snprintf(settings, sizeof(settings), "%s -c idemkey_lint.rehearsal=%d",
			 SESSION_SETTINGS, fatal_commit);
	return connect_quietly(stage_database, settings);
}

PGconn *
stage_inspector(void)
{
	PGconn *connection = connect_quietly(stage_database, INSPECTOR_SETTINGS);

	PQclear(stage_query(connection, definitions, NULL));
	return connection;
}

/*
 * Extract the name from a "does not exist" error, or return NULL.  No error
 * field has the name, but the scratch server's messages are always in English.
 */
static char *
missing_name(const char *error, const char *prefix)
{
	const char *end = strstr(error, "\" does not exist");

	if (end == NULL || strncmp(error, prefix, strlen(prefix)) != 0 ||
		end <= error + strlen(prefix))
		return NULL;
	return pnstrdup(error + strlen(prefix), end - error - strlen(prefix));
}

/*
 * Does the role exist?  If it does in the saved state, the migration dropped
 * it, and creating it would not help.
 */
static bool
role_exists(const char *role)
{
	PGconn *connection = connect_quietly(stage_database, INSPECTOR_SETTINGS);
	PGresult *result =
		stage_query(connection, "SELECT FROM pg_roles WHERE rolname = $1",
					(const char *[]){role, NULL});
	bool exists = PQntuples(result) > 0;

	PQclear(result);
	PQfinish(connection);
	return exists;
}

static bool
is_reserved(const char *role)
{
	return strncmp(role, "pg_", 3) == 0 || strcmp(role, "public") == 0 ||
		   strcmp(role, "none") == 0;
}

/* A role that we create is a superuser, since we cannot know its privileges. */
bool
stage_provide(const char *error, int state)
{
	const char *role = missing_name(error, "role \"");
	const char *name = missing_name(error, "database \"");

	if (role != NULL && !is_reserved(role))
	{
		copies_restore(state);
		if (role_exists(role))
			return false;
		administer(stage_database, "CREATE ROLE %I SUPERUSER", role, "");
	}
	else if (name != NULL && strcmp(stage_database, FIRST_DATABASE) == 0)
	{
		copies_restore(state);
		administer("template1", "ALTER DATABASE %I RENAME TO %I",
				   stage_database, name);
		stage_database = name;
	}
	else
		return false;
	copies_save(state);
	return true;
}
