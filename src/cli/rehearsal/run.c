/*
 * run.c
 *		Running a script once, in a new session, and observing what it does.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <unistd.h>

#include "common/string.h"

#include "cli/base/escape.h"
#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/rehearsal/run.h"
#include "cli/rehearsal/stage.h"
#include "cli/scratch/child.h"
#include "cli/scratch/network.h"

#define OBSERVE "SHOW idemkey_lint.observed"

/* With these, src/rehearsal/watch.c and fence.c end a session. */
#define CRASH_SHUTDOWN "57P02"
#define DATABASE_DROPPED "57P04"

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
static ServerError *
send_statement(PGconn *session, const SentStatement *statement,
			   Observation *seen)
{
	ServerError *error = NULL;
	PGresult *result;

	if (!PQsendQuery(session, statement->text))
		return error_read(session, NULL);
	PQsetSingleRowMode(session);
	while ((result = PQgetResult(session)) != NULL)
	{
		ExecStatusType status = PQresultStatus(result);

		exchange_data(session, status, statement->data);
		if (status == PGRES_FATAL_ERROR && error == NULL)
			error = error_read(session, result);

		/* SELECT f(id) FROM t may be a data change that found no rows. */
		seen->found_none |= status == PGRES_TUPLES_OK &&
							strcmp(PQcmdStatus(result), "SELECT 0") == 0;
		PQclear(result);
	}
	return error;
}

/* Read the report of src/rehearsal/watch.c.  False if the session has ended. */
static bool
read_report(PGconn *session, Observation *seen)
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

/*
 * Fail a statement that was refused a connection, even if it caught that error.
 * It has not done what it would in a real database.
 */
static void
blame_refusals(ScriptRun *run)
{
	const char *refused = network_take_refused();

	if (refused == NULL ||
		error_is(run->error, CRASH_SHUTDOWN " " DATABASE_DROPPED))
		return;
	run->error = error_of_text(psprintf("it tried to connect to %s", refused));
	run->error->sqlstate = LEFT_THE_SERVER;
}

static void
run_statement(ScriptRun *run, PGconn *session, bool watched)
{
	const SentStatement *statement = &run->script->statements[run->reached];
	Observation seen = {0};

	if (statement->unsendable != NULL)
	{
		run->error = error_of_text(statement->unsendable);
		return;
	}
	pg_free(network_take_refused());
	alarm(time_limit);
	if (statement->left_out == NULL)
		run->error = send_statement(session, statement, &seen);
	if (run->error == NULL && watched && !read_report(session, &seen))
		run->error = error_read(session, NULL);
	alarm(0);
	blame_refusals(run);

	run->timed_out = timed_out;
	if (run->timed_out)
		run->error = error_of_text(psprintf(
			"still running at the time limit of %d s, which --timeout sets",
			time_limit));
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
	if (read_report(session, &seen))
		run->commits = seen.commits;
	pg_free(seen.work);
}

static ScriptRun
begin_run(const SentScript *script, int first)
{
	return (ScriptRun){script, pg_malloc0(script->count * sizeof(Observation)),
					   first, first};
}

static void
run_statements(ScriptRun *run, PGconn *session, bool watched)
{
	timed_out = false;
	while (run->error == NULL && run->reached < run->script->count)
		run_statement(run, session, watched);
	if (run->error == NULL && run->kept < run->reached)
		run->error = error_of_text(
			"the file leaves a transaction open, whose work is lost");
	if (run->error != NULL)
		count_last_commits(run, session);
}

static void
end_run(const ScriptRun *run, PGconn *session)
{
	copies_disconnect(session);
	if (run->timed_out)
		child_wait();
}

ScriptRun
run_without_reports(const SentScript *script)
{
	PGconn *session = stage_session(0);
	ScriptRun run = begin_run(script, 0);

	run_statements(&run, session, false);
	end_run(&run, session);
	return run;
}

ScriptRun
run_script(const SentScript *script, int first, int fatal_commit)
{
	PGconn *session = stage_session(fatal_commit);
	ScriptRun run = begin_run(script, first);

	/* The first SHOW makes the session list the tables to watch. */
	PQclear(database_query(session, OBSERVE, NULL));
	run_statements(&run, session, true);
	end_run(&run, session);
	return run;
}

/*
 * Is a session as good as new after a script and DISCARD ALL?  Not if it may
 * have compiled a function, or if new sessions would get other settings.
 */
static bool
leaves_session_clean(const SentScript *script)
{
	for (int i = 0; i < script->count; i++)
	{
		const char *text = script->statements[i].text;

		if (text_mentions(text, "function") ||
			text_mentions(text, "procedure") ||
			((text_mentions(text, "set") || text_mentions(text, "reset")) &&
			 !text_mentions(text, "table")))
			return false;
	}
	return script_is_simple(script);
}

ScriptRun
run_with_remedy(const SentScript *script, Remedy remedy, PGconn **shared)
{
	PGconn *session = shared && *shared ? *shared : stage_session(UNWATCHED);
	ScriptRun run = begin_run(script, 0);
	bool is_kept;

	run_statements(&run, session, false);
	while (run.error != NULL && PQstatus(session) == CONNECTION_OK &&
		   remedy != NULL && remedy(&run))
	{
		run.error = NULL;
		run.reached = run.kept;
		run_statements(&run, session, false);
	}

	is_kept =
		shared != NULL && run.error == NULL && leaves_session_clean(script);
	if (is_kept)
		PQclear(database_query(session, "DISCARD ALL", NULL));
	else
		end_run(&run, session);
	if (shared != NULL)
		*shared = is_kept ? session : NULL;
	return run;
}

ScriptRun
run_uncommitted(const SentScript *script, PGconn *session)
{
	ScriptRun run = begin_run(script, 0);

	timed_out = false;
	PQclear(database_query(session, "BEGIN", NULL));
	while (run.error == NULL && run.reached < script->count &&
		   !statement_begins(&script->statements[run.reached], "commit"))
		run_statement(&run, session, false);
	if (run.timed_out)
		child_wait();
	return run;
}

void
run_known_good(const Array *scripts)
{
	PGconn *session = NULL;

	for (int i = 0; i < scripts->count; i++)
	{
		ScriptRun run = run_with_remedy(scripts->items[i], NULL, &session);

		if (run.error != NULL)
			fail("%s fails in a new database, at %s", run.script->file->name,
				 run_failure(&run));
		run_free(&run);
	}
	if (session != NULL)
		copies_disconnect(session);
}

void
run_free(ScriptRun *run)
{
	for (int i = 0; i < run->reached; i++)
		pg_free(run->seen[i].work);
	pg_free(run->seen);
}

bool
run_was_cut(const ScriptRun *run)
{
	return error_is(run->error, CRASH_SHUTDOWN) && !run->timed_out;
}

bool
run_needs_cluster(const ScriptRun *run)
{
	return error_is(run->error, DATABASE_DROPPED) && !copies_are_clusters();
}

SentStatement *
run_failed_statement(const ScriptRun *run)
{
	return &run->script->statements[Min(run->reached, run->script->count - 1)];
}

int
run_error_line(const ScriptRun *run)
{
	return run_failed_statement(run)->line;
}

char *
run_failure(const ScriptRun *run)
{
	return psprintf("line %d: %s", run_error_line(run), run->error->text);
}
