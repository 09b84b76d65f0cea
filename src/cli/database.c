/*
 * database.c
 *		The connection on which we lint: to the user's database or a scratch
 *		server.
 */
#include "postgres_fe.h"

#include <signal.h>

#include "cli/base/message.h"
#include "cli/database.h"
#include "cli/scratch/server.h"

#define UNDEFINED_SCHEMA "3F000"
#define UNDEFINED_FUNCTION "42883"
#define SYSTEM_ERRORS "58"
#define INTERNAL_ERRORS "XX"

static PGcancel *volatile cancel;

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

static PGconn *
connect_to(const char *conninfo)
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
	cancel = PQgetCancel(connection);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	return connection;
}

/*
 * Discard notices.  The parser's name no file, and those that matter are also
 * findings.
 */
void
ignore_notice(void *arg, const char *message)
{
}

PGconn *
database_open(const Flags *options)
{
	PGconn *connection = options->db ? connect_to(options->db)
									 : scratch_start(options->pg_config);

	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	return connection;
}

void
database_close(PGconn *connection, const Flags *options)
{
	cancel = NULL;
	PQfinish(connection);
	if (options->db == NULL)
		scratch_stop();
}

bool
result_has_state(const PGresult *result, const char *prefix)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return state && strncmp(state, prefix, strlen(prefix)) == 0;
}

const char *
result_text(const PGresult *result, int row, int column)
{
	return PQgetisnull(result, row, column) ? NULL
											: PQgetvalue(result, row, column);
}

static char *
with_line(char *text, const PGresult *result, int field)
{
	const char *line = PQresultErrorField(result, field);

	return line ? psprintf("%s\n%s", text, line) : text;
}

char *
database_message(const PGresult *result)
{
	char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	message = with_line(message, result, PG_DIAG_MESSAGE_DETAIL);
	return with_line(message, result, PG_DIAG_MESSAGE_HINT);
}

static bool
lacks_linter(const PGresult *result)
{
	/*
	 * An error raised inside the linter has a context, and is another matter.
	 */
	return (result_has_state(result, UNDEFINED_SCHEMA) ||
			result_has_state(result, UNDEFINED_FUNCTION)) &&
		   PQresultErrorField(result, PG_DIAG_CONTEXT) == NULL;
}

void
database_fail(PGconn *connection, const Flags *options, const PGresult *result)
{
	if (options->db == NULL &&
		(lacks_linter(result) || result_has_state(result, SYSTEM_ERRORS) ||
		 result_has_state(result, INTERNAL_ERRORS)))
		scratch_distrust();

	if (options->db && lacks_linter(result))
		fail("extension \"idemkey\" is not installed in database \"%s\"\n"
			 "Run CREATE EXTENSION idemkey there, or give a dump of its schema "
			 "to --schema instead.",
			 PQdb(connection));
	if (PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) == NULL)
		fail("lost the %s: %s", options->db ? "database" : "scratch server",
			 PQerrorMessage(connection));
	fail("%s", with_line(database_message(result), result, PG_DIAG_CONTEXT));
}
