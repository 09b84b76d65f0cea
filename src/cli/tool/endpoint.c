/*
 * endpoint.c
 *		The loopback port on which a migration tool reaches the scratch server.
 *
 * Many drivers cannot use a Unix socket.  But any user of the machine can reach
 * a port, and the tool's role is a superuser.  So the role has a random
 * password, which we pass in the environment and never on a command line.
 */
#include "postgres_fe.h"

#include <arpa/inet.h>
#include <signal.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/rehearsal/stage.h"
#include "cli/scratch/server.h"
#include "cli/tool/endpoint.h"

#define HOST "127.0.0.1"
#define MAX_ATTEMPTS 5

/*
 * The cached cluster trusts everyone.  The server itself writes this copy's
 * pg_hba.conf, since under root the directory is not ours.
 */
static const char secure_query[] =
	"DO $$ BEGIN"
	" PERFORM set_config('idemkey_lint.password', replace(gen_random_uuid()::text, '-', ''), false);"
	" EXECUTE format('ALTER ROLE " SUPERUSER
	" PASSWORD %L', current_setting('idemkey_lint.password'));"
	" EXECUTE format('COPY (VALUES (%L), (%L)) TO %L', 'local all all trust',"
	"  'host all all " HOST "/32 scram-sha-256', current_setting('hba_file'));"
	" END $$;"
	"SHOW idemkey_lint.password";

static const char *const settings[] = {
	("--listen_addresses=" HOST),
	"--max_connections=50",
	"--max_locks_per_transaction=512",
	"--plan_cache_mode=auto",
	"--session_preload_libraries=idemkey_lint",
	"--idemkey_lint.transcript=on",
	NULL,
};

/* Have the system choose a port that is free now. */
static const char *
free_port(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
								  .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t length = sizeof(address);
	int probe = socket(AF_INET, SOCK_STREAM, 0);

	if (probe < 0 || bind(probe, (struct sockaddr *) &address, length) != 0 ||
		getsockname(probe, (struct sockaddr *) &address, &length) != 0)
		fail("could not find a free port on " HOST ": %m");
	close(probe);
	return psprintf("%d", ntohs(address.sin_port));
}

/*
 * Start the server on a free port.  Returns false if the server exits, as it
 * does if another program has taken the port meanwhile.
 */
static bool
try_to_listen(Endpoint *endpoint)
{
	PGconn *connection;
	bool is_up;

	endpoint->port = free_port();
	scratch_launch_with(endpoint->data, endpoint->port, settings);
	connection = scratch_connect("template1", "-c session_preload_libraries=");
	is_up = PQstatus(connection) == CONNECTION_OK;
	PQfinish(connection);
	if (!is_up)
		scratch_halt(SIGQUIT);
	return is_up;
}

Endpoint
endpoint_open(void)
{
	PGconn *session = stage_administrator();
	Endpoint endpoint = {.database = copies_database()};

	endpoint.password =
		PQgetvalue(database_query(session, secure_query, NULL), 0, 0);
	copies_disconnect(session);
	endpoint.data = copies_hand_over();

	for (int i = 0; i < MAX_ATTEMPTS; i++)
	{
		if (try_to_listen(&endpoint))
			return endpoint;
	}
	fail("could not start the scratch server on a port\n%s",
		 slot_log(scratch_slot()));
}

void
endpoint_export(const Endpoint *endpoint)
{
	const char *place =
		psprintf(HOST ":%s/%s", endpoint->port, endpoint->database);

	hide_pg_variables();
	setenv("PGHOST", HOST, true);
	setenv("PGPORT", endpoint->port, true);
	setenv("PGUSER", SUPERUSER, true);
	setenv("PGPASSWORD", endpoint->password, true);
	setenv("PGDATABASE", endpoint->database, true);

	/* This is not in the URL, since some drivers refuse it there. */
	setenv("PGSSLMODE", "disable", true);
	setenv(
		"DATABASE_URL",
		psprintf("postgresql://" SUPERUSER ":%s@%s", endpoint->password, place),
		true);
	setenv("JDBC_DATABASE_URL",
		   psprintf("jdbc:postgresql://%s?user=" SUPERUSER "&password=%s",
					place, endpoint->password),
		   true);
}
