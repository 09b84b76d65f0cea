/*
 * stage.c
 *		The stage: the database in which migrations are rehearsed.
 *
 * It does not have the extension, since a migration may want to create that.
 * So we read the definitions of the comparison functions beforehand, and create
 * them in pg_temp in each session that needs them.
 */
#include "postgres_fe.h"

#include "cli/base/query.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stage.h"
#include "cli/scratch/server.h"

#define PRELOAD                                                                \
	"-c session_preload_libraries=idemkey_lint -c plan_cache_mode=auto "

/*
 * We disable sequential scans, so that even a small sample is read by index
 * where it can be.  A full scan that we then report would happen on a large
 * table too.
 */
#define WATCHED_SETTINGS                                                       \
	PRELOAD "-c max_parallel_workers=0 -c track_counts=on -c enable_seqscan=off"

/* Override what a migration may have set for its role or its database. */
#define OWN_SETTINGS                                                           \
	"-c role=none -c default_transaction_read_only=off -c statement_timeout=0 "

#define CLIENT_SETTINGS PRELOAD OWN_SETTINGS "-c idemkey_lint.fence=server "

/* This must not fire a migration's event triggers either. */
#define INSPECTOR_SETTINGS                                                     \
	OWN_SETTINGS                                                               \
	"-c session_replication_role=replica -c search_path=pg_catalog "           \
	"-c check_function_bodies=off"

static const char definitions_query[] =
	"SELECT string_agg(replace(pg_get_functiondef(oid),"
	"  'FUNCTION idemkey.', 'FUNCTION pg_temp.'), ';')"
	" FROM pg_proc WHERE pronamespace = 'idemkey'::regnamespace AND proname IN"
	"  ('rows_image', 'schema_image', 'changed_rows', 'changed_objects')";

/*
 * These are in src/rehearsal.  Creating them must fire no event trigger.
 */
static const char declarations[] =
	"SET LOCAL session_replication_role = replica;"
	"CREATE FUNCTION pg_temp.fill(oid[], int[], text[], text[], oid[])"
	" RETURNS TABLE (relid oid, filled boolean, problem text, examples text)"
	" LANGUAGE c STRICT AS 'idemkey_lint', 'idemkey_fill';"
	"CREATE FUNCTION pg_temp.sample_value(oid) RETURNS text"
	" LANGUAGE c STRICT AS 'idemkey_lint', 'idemkey_sample_value';"
	"CREATE FUNCTION pg_temp.evaluate(text) RETURNS text"
	" LANGUAGE c STRICT AS 'idemkey_lint', 'idemkey_evaluate';"
	"CREATE FUNCTION pg_temp.implies(text, text, text) RETURNS boolean"
	" LANGUAGE c STRICT AS 'idemkey_lint', 'idemkey_implies';"
	"CREATE FUNCTION pg_temp.refuses_literals(text) RETURNS boolean"
	" LANGUAGE c STRICT AS 'idemkey_lint', 'idemkey_refuses_literals';"
	"CREATE FUNCTION pg_temp.build_elsewhere(text) RETURNS TABLE (actual oid, wanted oid)"
	" LANGUAGE c STRICT AS 'idemkey_lint', 'idemkey_build_elsewhere'";

static const char *definitions;

PGconn *
stage_open(const Flags *options)
{
	scratch_claim(options->pg_config);
	if (!options->allow_network)
		scratch_isolate();
	return copies_begin();
}

void
stage_begin(PGconn *connection)
{
	definitions =
		PQgetvalue(database_query(connection, definitions_query, NULL), 0, 0);
	PQclear(database_query(connection, "DROP SCHEMA idemkey CASCADE", NULL));
	copies_disconnect(connection);
}

PGconn *
stage_session(int fatal_commit)
{
	if (fatal_commit == UNWATCHED)
		return copies_connect("-c plan_cache_mode=auto");
	return copies_connect(
		psprintf("%s -c idemkey_lint.rehearsal=%d -c idemkey_lint.fence=%s",
				 WATCHED_SETTINGS, fatal_commit,
				 copies_are_clusters() ? "none" : "database"));
}

PGconn *
stage_client(void)
{
	if (copies_kept() == NULL)
	{
		copies_keep(copies_connect(CLIENT_SETTINGS));
		PQclear(database_query(copies_kept(), declarations, NULL));
	}
	return copies_kept();
}

void
stage_finish_dump(void)
{
	PGconn *session =
		copies_connect(CLIENT_SETTINGS " -c session_replication_role=replica");

	PQclear(database_query(session, after_dump_sql, NULL));
	copies_disconnect(session);
}

PGconn *
stage_administrator(void)
{
	return copies_connect(OWN_SETTINGS "-c session_replication_role=replica");
}

void
stage_lend_functions(PGconn *session)
{
	PQclear(database_query(
		session,
		psprintf(
			"SET LOCAL ROLE NONE; SET LOCAL session_replication_role = replica;"
			"SET LOCAL check_function_bodies = off; %s",
			definitions),
		NULL));
}

PGconn *
stage_inspector(void)
{
	PGconn *connection = copies_connect(INSPECTOR_SETTINGS);

	PQclear(database_query(connection, definitions, NULL));
	return connection;
}
