/*
 * run.c
 *		Running a script once, in a new session, and observing what it does.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <unistd.h>

#include "common/string.h"

#include "cli/base/escape.h"
#include "cli/database.h"
#include "cli/rehearsal/run.h"
#include "cli/rehearsal/stage.h"
#include "cli/scratch/child.h"
#include "cli/scratch/copies.h"

#define OBSERVE "SHOW idemkey_lint.observed"

static int time_limit;
static volatile sig_atomic_t timed_out;

/*
 * SIGALRM handler.  We stop the whole server, because a migration can turn off
 * statement_timeout and can catch a cancel.
 */
static void
stop_server(int signal_number)
{
	timed_out = true;
	child_signal(SIGQUIT);
}

void
run_set_time_limit(int seconds)
{
	struct sigaction action = {.sa_handler = stop_server,
							   .sa_flags = SA_RESTART};

	time_limit = seconds;
	sigaction(SIGALRM, &action, NULL);
}

static char *
error_of(PGconn *session, const PGresult *result)
{
	char *message;

	if (PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) != NULL)
		return valid_utf8(database_message(result));
	message = valid_utf8(PQerrorMessage(session));
	message[strcspn(message, "\n")] = '\0';
	return message;
}

static void
exchange_data(PGconn *session, ExecStatusType status, const char *data)
{
	char *row;

	if (status == PGRES_COPY_IN)
	{
		if (data != NULL)
			PQputCopyData(session, data, (int) strlen(data));
		PQputCopyEnd(session, NULL);
	}
	while (status == PGRES_COPY_OUT && PQgetCopyData(session, &row, false) > 0)
		PQfreemem(row);
}

/* Run a statement, discarding its rows.  Returns its error, or NULL. */
static char *
send_statement(PGconn *session, const SentStatement *statement,
			   Observation *seen)
{
	char *error = NULL;
	PGresult *result;

	if (!PQsendQuery(session, statement->text))
		return error_of(session, NULL);
	PQsetSingleRowMode(session);
	while ((result = PQgetResult(session)) != NULL)
	{
		ExecStatusType status = PQresultStatus(result);

		exchange_data(session, status, statement->data);
		if (status == PGRES_FATAL_ERROR && error == NULL)
			error = error_of(session, result);

		/* SELECT f(id) FROM t may be a data change that found no rows. */
		seen->found_none |= status == PGRES_TUPLES_OK &&
							strcmp(PQcmdStatus(result), "SELECT 0") == 0;
		PQclear(result);
	}
	return error;
}

/* Read the report of src/rehearsal/watch.c.  False if the session has ended. */
static bool
observe(PGconn *session, Observation *seen)
{
	PGresult *result = PQexec(session, OBSERVE);
	bool answered = PQresultStatus(result) == PGRES_TUPLES_OK;

	if (answered)
	{
		char *rest = PQgetvalue(result, 0, 0);

		seen->commits = strtoint(rest, &rest, 10);
		seen->changed_rows = strtoint(rest, &rest, 10);
		seen->found_none |= strtoint(rest, &rest, 10);
		seen->work = rest[1] != '\0' ? valid_utf8(rest + 1) : NULL;
	}
	PQclear(result);
	return answered;
}

static void
run_statement(ScriptRun *run, PGconn *session)
{
	const SentStatement *statement = &run->script->statements[run->reached];
	Observation seen = {0};

	if (statement->unsendable != NULL)
	{
		run->error = pg_strdup(statement->unsendable);
		return;
	}
	alarm(time_limit);
	run->error = send_statement(session, statement, &seen);
	if (run->error == NULL && !observe(session, &seen))
		run->error = error_of(session, NULL);
	alarm(0);

	run->timed_out = timed_out;
	if (run->timed_out)
		run->error = psprintf(
			"still running at the time limit of %d s, which --timeout sets",
			time_limit);
	if (run->error != NULL)
		return;

	run->seen[run->reached++] = seen;
	run->commits = seen.commits;
	if (PQtransactionStatus(session) == PQTRANS_IDLE)
		run->kept = run->reached;
}

/*
 * Update the count of commits after an error.  A procedure may have committed
 * before it failed.
 */
static void
count_last_commits(ScriptRun *run, PGconn *session)
{
	Observation seen = {0};

	PQclear(PQexec(session, "ROLLBACK"));
	if (observe(session, &seen))
		run->commits = seen.commits;
	pg_free(seen.work);
}

ScriptRun
run_script(const SentScript *script, int first, int fatal_commit)
{
	PGconn *session = stage_session(fatal_commit);
	ScriptRun run = {script, pg_malloc0(script->count * sizeof(Observation)),
					 first, first};

	/* The first SHOW makes the session list the tables to watch. */
	PQclear(stage_query(session, OBSERVE, NULL));
	timed_out = false;
	while (run.error == NULL && run.reached < script->count)
		run_statement(&run, session);

	if (run.error == NULL && run.kept < run.reached)
		run.error =
			pg_strdup("the file leaves a transaction open, whose work is lost");
	if (run.error != NULL)
		count_last_commits(&run, session);
	PQfinish(session);
	if (run.timed_out)
		child_wait();
	return run;
}

ScriptRun
run_with_provisions(const SentScript *script, int state)
{
	for (;;)
	{
		ScriptRun run;

		copies_restore(state);
		run = run_script(script, 0, 0);
		if (run.error == NULL || !stage_provide(run.error, state))
			return run;
		run_free(&run);
	}
}

void
run_free(ScriptRun *run)
{
	for (int i = 0; i < run->reached; i++)
		pg_free(run->seen[i].work);
	pg_free(run->seen);
}

int
run_error_line(const ScriptRun *run)
{
	return run->script->statements[Min(run->reached, run->script->count - 1)]
		.line;
}

char *
run_failure(const ScriptRun *run)
{
	return psprintf("line %d: %s", run_error_line(run), run->error);
}
