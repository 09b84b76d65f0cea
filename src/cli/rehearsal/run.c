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

/* With these, src/rehearsal/watch and fence.c end a session. */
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

/* Send the data of a COPY FROM STDIN, or discard that of a COPY TO STDOUT. */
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
			   StatementReport *report)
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
		report->found_none |= status == PGRES_TUPLES_OK &&
							  strcmp(PQcmdStatus(result), "SELECT 0") == 0;
		PQclear(result);
	}
	return error;
}

static bool
is_true(const Json *object, const char *key)
{
	return strcmp(json_get(object, key)->text, "true") == 0;
}

/*
 * Read the report of src/rehearsal/watch on the current statement.  False if
 * the session has ended.
 */
static bool
read_report(ScriptRun *run, PGconn *session, StatementReport *report)
{
	PGresult *result = PQexec(session, OBSERVE);
	bool answered = PQresultStatus(result) == PGRES_TUPLES_OK;

	if (answered)
	{
		const Json *json = json_parse(valid_utf8(PQgetvalue(result, 0, 0)),
									  "the scratch server's report");

		run->commits = report->commits =
			strtoint(json_get(json, "commits")->text, NULL, 10);
		report->wrote_rows = is_true(json, "wrote_rows");
		report->changed_values = is_true(json, "changed_values");
		report->computes = is_true(json, "computes");
		run->changed_values |= report->changed_values;
		report->found_none |= is_true(json, "found_none");
		report->work = json_get(json, "work")->text;
		events_read(&run->events, json_get(json, "events"), run->script,
					run_failed_statement(run) - run->script->statements);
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

/* Run the next statement under the time limit.  Sets run->error if it fails. */
static void
run_statement(ScriptRun *run, PGconn *session)
{
	const SentStatement *statement = &run->script->statements[run->reached];
	StatementReport report = {0};

	if (statement->unsendable != NULL && statement->left_out == NULL)
	{
		run->error = error_of_text(statement->unsendable);
		return;
	}
	pg_free(network_take_refused());
	alarm(time_limit);
	if (statement->left_out == NULL)
		run->error = send_statement(session, statement, &report);
	if (run->error == NULL && run->reports != NULL &&
		!read_report(run, session, &report))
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

	report.is_uncommitted = PQtransactionStatus(session) != PQTRANS_IDLE;
	if (run->reports != NULL)
		run->reports[run->reached] = report;
	run->reached++;
	if (!report.is_uncommitted)
		run->kept = run->reached;
}

/*
 * Run to the end or the first error.  A statement that fails has a report too,
 * since a procedure may have committed first.
 */
static void
run_statements(ScriptRun *run, PGconn *session)
{
	timed_out = false;
	while (run->error == NULL && run->reached < run->script->count)
		run_statement(run, session);
	if (run->error == NULL && run->kept < run->reached)
		run->error = error_of_text(
			"the file leaves a transaction open, whose work is lost");
	if (run->error == NULL)
		return;
	PQclear(PQexec(session, "ROLLBACK"));
	if (run->reports != NULL)
		read_report(run, session, &(StatementReport){0});
}

/* Close a run's session.  After the time limit, wait for the server to exit. */
static void
end_run(const ScriptRun *run, PGconn *session)
{
	copies_disconnect(session);
	if (run->timed_out)
		child_wait();
}

ScriptRun
run_script(const SentScript *script, RunPlan plan)
{
	PGconn *session = stage_session(plan.fatal_commit);
	ScriptRun run = {script, plan.first, plan.first};

	/* The first SHOW makes the session start to record. */
	if (plan.with_reports)
	{
		run.reports = pg_malloc0(script->count * sizeof(StatementReport));
		PQclear(database_query(session, OBSERVE, NULL));
	}
	run_statements(&run, session);
	end_run(&run, session);
	return run;
}

/*
 * Make a session as good as new after a script, if that can be done.  It cannot
 * if new sessions would get other settings, or if it has compiled a function,
 * as it has once PL/pgSQL is loaded.
 */
static bool
reset_session(PGconn *session, const SentScript *script)
{
	PGresult *loaded;
	bool is_new;

	if (!script_has_only(script, TRAIT_DDL | TRAIT_DML) ||
		script_has(script, TRAIT_ALTERS_SESSION | TRAIT_SETS_CUSTOM))
		return false;
	PQclear(database_query(session, "DISCARD ALL", NULL));
	if (!script_has(script, TRAIT_DML))
		return true;
	loaded = database_query(
		session,
		"SELECT pg_catalog.current_setting('plpgsql.variable_conflict', true)",
		NULL);
	is_new = PQgetisnull(loaded, 0, 0);
	PQclear(loaded);
	return is_new;
}

ScriptRun
run_with_remedy(const SentScript *script, Remedy remedy, PGconn **shared)
{
	PGconn *session = shared && *shared ? *shared : stage_session(UNWATCHED);
	ScriptRun run = {script};
	bool is_kept;

	run_statements(&run, session);
	while (run.error != NULL && PQstatus(session) == CONNECTION_OK &&
		   remedy != NULL && remedy(&run))
	{
		run.error = NULL;
		run.reached = run.kept;
		run_statements(&run, session);
	}

	is_kept =
		shared != NULL && run.error == NULL && reset_session(session, script);
	if (!is_kept)
		end_run(&run, session);
	if (shared != NULL)
		*shared = is_kept ? session : NULL;
	return run;
}

ScriptRun
run_uncommitted(const SentScript *script, PGconn *session)
{
	ScriptRun run = {script};

	timed_out = false;
	PQclear(database_query(session, "BEGIN", NULL));
	while (run.error == NULL && run.reached < script->count &&
		   !statement_has(&script->statements[run.reached], TRAIT_COMMITS))
		run_statement(&run, session);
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
	}
	if (session != NULL)
		copies_disconnect(session);
}

const char *
run_why_idle(const ScriptRun *run, int index)
{
	const SentStatement *statement = &run->script->statements[index];
	const StatementReport *report = &run->reports[index];

	if (statement->left_out != NULL)
		return *statement->left_out ? statement->left_out : NULL;
	if (report->found_none ||
		(statement_has(statement, TRAIT_CHANGES_DATA) && !report->wrote_rows))
		return "touches no row, so it is not exercised";

	/*
	 * Constants that an earlier statement has stored already leave nothing to
	 * show.
	 */
	return report->wrote_rows && !report->changed_values &&
				   (report->computes || !run->changed_values)
			   ? "changes no value, so it is not exercised"
			   : NULL;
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
run_error_place(const ScriptRun *run)
{
	return psprintf("%s:%d", run->script->file->name, run_error_line(run));
}

char *
run_failure(const ScriptRun *run)
{
	return psprintf("line %d: %s", run_error_line(run), run->error->text);
}
