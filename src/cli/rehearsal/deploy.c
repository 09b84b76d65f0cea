/*
 * deploy.c
 *		Rehearsing the files of one deploy.
 *
 * An attempt fills COPY_WORK with rows, learns what old code can do, and runs
 * each file's trials.  If a file fails, we remove one possible cause and make
 * another attempt: a fence, a missing stand-in, or some of the rows.  Only when
 * none is left do we blame the file.  Last, we apply the deploy to COPY_CLEAN,
 * so that later deploys do not depend on rows that we made up.
 *
 * Copying a database takes longer than most trials.  So a deploy that is only
 * DDL has its first attempt in the COPY_WORK that the last one left.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/progress.h"
#include "cli/rehearsal/deploy.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/observe.h"
#include "cli/rehearsal/old_code.h"
#include "cli/rehearsal/placeholders.h"
#include "cli/rehearsal/queries.h"
#include "cli/rehearsal/sequences.h"
#include "cli/rehearsal/stage.h"
#include "cli/rehearsal/trial.h"

/* How an attempt gets its COPY_WORK */
typedef enum Start
{
	START_COPIED,  /* from COPY_CLEAN */
	START_EMPTIED, /* the last attempt's, less its rows */
	START_REUSED   /* an earlier deploy's, with the rows that it had */
} Start;

typedef struct DeployTrial
{
	Rehearsal *rehearsal;
	Array scripts;
	Trials *files;
	int tried; /* how many files have had their trials, in any attempt */

	Start start; /* of the current attempt */
	MadeUpRows rows;
	Array unfilled; /* the Unfilled tables, before any rows were reduced */
	Array setbacks; /* failed ScriptRuns that we got past, one a statement */
	OldCode old_code;
	Preparation *queries;
} DeployTrial;

void
deploy_show(const Rehearsal *rehearsal, int index, const char *doing)
{
	const SentScript *script = rehearsal->ups.items[index];

	progress_show(index + 1, rehearsal->ups.count, doing, script->file->name);
}

void
deploy_select_clean(Rehearsal *rehearsal)
{
	copies_select(COPY_CLEAN);
	if (rehearsal->pending.count > 0)
		run_known_good(&rehearsal->pending);
	rehearsal->pending.count = 0;
}

static void
gather_files(DeployTrial *deploy)
{
	const Rehearsal *rehearsal = deploy->rehearsal;
	const SentScript *first = rehearsal->ups.items[rehearsal->done];

	deploy->files =
		pg_malloc((rehearsal->ups.count - rehearsal->done) * sizeof(Trials));

	for (int i = rehearsal->done; i < rehearsal->ups.count; i++)
	{
		const SentScript *up = rehearsal->ups.items[i];

		if (rehearsal->downs.items[i] == NULL ||
			up->file->deploy != first->file->deploy)
			break;
		deploy->files[deploy->scripts.count] =
			(Trials){up, rehearsal->downs.items[i], rehearsal->is_check};
		array_append(&deploy->scripts, up);
	}
	if (rehearsal->work_is_current && scripts_are_only_ddl(&deploy->scripts))
		deploy->start = START_REUSED;
	deploy->rows =
		(MadeUpRows){&deploy->scripts, rehearsal->options->seed != NULL};
}

static void
set_stage(DeployTrial *deploy)
{
	Rehearsal *rehearsal = deploy->rehearsal;
	PGconn *session;

	deploy_show(rehearsal, rehearsal->done, "rows");
	if (deploy->start == START_COPIED)
	{
		if (rehearsal->pending.count > 0)
			deploy_select_clean(rehearsal);
		copies_make(COPY_CLEAN, COPY_WORK);
	}
	copies_select(COPY_WORK);
	if (deploy->start == START_EMPTIED)
		rows_remove(&deploy->rows, stage_client());
	if (deploy->rows.none && !rehearsal->is_check)
	{
		deploy->rows.any = false;
		return;
	}

	session = stage_client();
	rows_make(&deploy->rows, session);

	if (deploy->setbacks.count == 0)
		deploy->unfilled = deploy->rows.unfilled;
	if (rehearsal->is_check)
	{
		sequences_catch_up(session, &deploy->scripts);
		old_code_free(&deploy->old_code);
		deploy->old_code = old_code_learn(session, &deploy->rows);
	}
	if (rehearsal->queries.count > 0 && deploy->queries == NULL)
		deploy->queries = queries_prepare(session, &rehearsal->queries);
}

static bool
may_have_made_up_rows(const DeployTrial *deploy)
{
	return deploy->rows.any || (deploy->start == START_REUSED &&
								deploy->rehearsal->options->seed == NULL);
}

/*
 * Flyway runs its callbacks after each deploy, though they are not new in it.
 * If there are any, we run them in COPY_SPARE, and return true.
 */
static bool
run_callbacks(const Rehearsal *rehearsal)
{
	bool any = false;

	for (int i = 0; i < rehearsal->done; i++)
	{
		const SentScript *script = rehearsal->ups.items[i];
		const char *name = path_name(script->file->name);
		ScriptRun run;

		if (!begins_with(name, "afterMigrate") || strstr(name, "Error") != NULL)
			continue;
		if (!any)
			copies_make(COPY_WORK, COPY_SPARE);
		any = true;
		run = run_script(script, 0, 0);
		run_free(&run);
	}
	return any;
}

/* Old code meets the database only once the whole deploy has run. */
static void
retry_old_code(DeployTrial *deploy)
{
	Rehearsal *rehearsal = deploy->rehearsal;
	bool is_in_spare = run_callbacks(rehearsal);
	PGconn *session;

	/* A session keeps PL/pgSQL functions compiled for the old column types. */
	if (deploy->rows.has_functions)
		copies_keep(NULL);
	session = stage_client();
	old_code_retry(session, &deploy->old_code, &deploy->scripts);
	if (deploy->queries != NULL)
	{
		if (rehearsal->done + deploy->scripts.count == rehearsal->ups.count)
			queries_warn(&rehearsal->queries, deploy->queries);
		queries_retry(session, &rehearsal->queries, deploy->queries,
					  &deploy->scripts);
		deploy->queries = NULL;
	}
	if (is_in_spare)
		copies_keep(NULL);
}

/* Run a file, and give it its trials unless an earlier attempt has. */
static bool
run_file(DeployTrial *deploy, int index)
{
	Trials *trials = &deploy->files[index];
	int number = deploy->rehearsal->done + index;

	deploy_show(deploy->rehearsal, number, "once");
	trials->has_made_up_rows = may_have_made_up_rows(deploy);

	try_once(trials);
	if (trials->once.error != NULL)
		return false;

	/* This comes first, since even a second run that aborts moves sequences. */
	if (deploy->rehearsal->is_check && index == deploy->scripts.count - 1)
		retry_old_code(deploy);
	if (index == deploy->tried)
	{
		deploy_show(deploy->rehearsal, number, "again");
		try_the_rest(trials);
		deploy->tried += !trials->needs_cluster;
	}
	trials_free(trials);
	return !trials->needs_cluster;
}

/* Make one attempt.  Returns the file that stopped it, or NULL. */
static Trials *
attempt_deploy(DeployTrial *deploy)
{
	set_stage(deploy);
	for (int i = 0; i < deploy->scripts.count; i++)
	{
		if (!run_file(deploy, i))
			return &deploy->files[i];
	}
	return NULL;
}

static void
note_setback(DeployTrial *deploy, const ScriptRun *run)
{
	for (int i = 0; i < deploy->setbacks.count; i++)
	{
		if (run_failed_statement(deploy->setbacks.items[i]) ==
			run_failed_statement(run))
			return;
	}
	array_append(&deploy->setbacks,
				 memcpy(pg_malloc(sizeof(ScriptRun)), run, sizeof(ScriptRun)));
}

/* A dump of the schema lacks the rows that the real database has. */
static bool
lacks_real_rows(const DeployTrial *deploy)
{
	return deploy->rehearsal->options->schema != NULL &&
		   deploy->rehearsal->options->seed == NULL;
}

/* Did a statement fail on a foreign key, or on a look-up that found nothing? */
static bool
needs_a_row(const ScriptRun *run)
{
	const SentStatement *statement = run_failed_statement(run);

	if (statement_begins(statement, "commit"))
		return false;
	return error_is(run->error, FOREIGN_KEY_VIOLATION " " NO_DATA_FOUND) ||
		   (error_is(run->error, NOT_NULL_VIOLATION) &&
			text_mentions(statement->text, "select"));
}

/* Remove one possible cause of a file's failure.  False if none is left. */
static bool
prepare_retry(DeployTrial *deploy, Trials *failed)
{
	const ScriptRun *run = &failed->once;
	bool blames_values =
		deploy->rows.any && error_depends_on_values(run->error);
	Start start = deploy->start;

	deploy->start = START_COPIED;
	deploy_select_clean(deploy->rehearsal);
	if (failed->needs_cluster)
	{
		for (int i = 0; i < deploy->scripts.count; i++)
		{
			deploy->files[i].outcomes = (Array){0};
			deploy->files[i].up->file->observed = NULL;
		}
		deploy->tried = 0;
		copies_reset(true);
		return true;
	}
	if (provide_or_leave_out(run) || (start != START_COPIED && !blames_values))
		return true;

	if (deploy->rows.any)
		rows_reduce(&deploy->rows, run);
	else if (lacks_real_rows(deploy) && needs_a_row(run))
		run_failed_statement(run)->left_out =
			"was left out, since it needs a row that is not there";
	else
		return false;

	if (blames_values && start != START_REUSED && failed == deploy->files &&
		run->commits == 0)
		deploy->start = START_EMPTIED;
	note_setback(deploy, run);
	return true;
}

static void
report_failure(Trials *trials, const char *trial, const ScriptRun *run,
			   const char *circumstance)
{
	trials_report(trials, trial, VERDICT_FAILS, run_error_line(run),
				  psprintf("%s%s%s", circumstance, *circumstance ? ", " : "",
						   run_failure(run)));
	observe(blame_line(trials->up->file, run_error_line(run)), OBSERVED_ERROR,
			psprintf("The server refuses this%s%s: %s%s",
					 *circumstance ? " " : "", circumstance, run->error->text,
					 placeholder_is_at_fault(run)
						 ? "\nGive its placeholder a value with --var"
						 : ""));
}

static void
report_setback(Trials *trials, const ScriptRun *run)
{
	if (!error_depends_on_values(run->error) && !run->timed_out)
	{
		report_failure(trials, "rows", run, "once the tables have rows");
		return;
	}
	trials_report(trials, "rows", VERDICT_FAILS_ON_SOME_ROWS,
				  run_error_line(run), run_failure(run));
	observe(blame_line(trials->up->file, run_error_line(run)),
			OBSERVED_DATA_ERROR,
			psprintf("It fails on some made-up rows: %s", run->error->text));
}

/*
 * Report a table that has no rows, on the file that is most about it.  If no
 * file names it, once in a series is enough.
 */
static void
report_unfilled(DeployTrial *deploy, const Unfilled *table)
{
	Array names = {0};
	Blame blame;

	array_append(&names, table->name);
	blame = blame_by_names(&deploy->scripts, &names);
	if (!array_add_string(&deploy->rehearsal->unfilled, table->name) &&
		blame.score == 0)
		return;
	observe(blame, OBSERVED_UNTRIED, table->problem);
	for (int i = 0; i < deploy->scripts.count; i++)
	{
		if (deploy->files[i].up->file == blame.file)
			trials_report(&deploy->files[i], "rows", VERDICT_NOT_EXERCISED, 0,
						  table->problem);
	}
}

/* "fatal" is the run that ended the rehearsal, or NULL. */
static void
report_rows(DeployTrial *deploy, const ScriptRun *fatal)
{
	for (int i = 0; fatal == NULL && i < deploy->unfilled.count; i++)
		report_unfilled(deploy, deploy->unfilled.items[i]);
	for (int i = 0; i < deploy->setbacks.count; i++)
	{
		const ScriptRun *run = deploy->setbacks.items[i];
		int file = 0;

		while (deploy->files[file].up != run->script)
			file++;
		if (fatal == NULL ||
			run_failed_statement(run) != run_failed_statement(fatal))
			report_setback(&deploy->files[file], run);
	}
}

/* A Remedy for a statement that has worked on made-up rows, and needs them */
static bool
pass_over(const ScriptRun *run)
{
	SentStatement *statement = run_failed_statement(run);

	if (provide_or_leave_out(run))
		return true;
	if (!error_depends_on_values(run->error) ||
		statement_begins(statement, "commit"))
		return false;
	statement->left_out = "needs rows";
	return true;
}

/* Apply the files to COPY_CLEAN.  Returns how many applied. */
static int
apply_cleanly(DeployTrial *deploy)
{
	/* DDL that has worked on some rows works on none, so it can wait. */
	if (scripts_are_only_ddl(&deploy->scripts) && !copies_are_clusters())
	{
		for (int i = 0; i < deploy->scripts.count; i++)
			array_append(&deploy->rehearsal->pending, deploy->scripts.items[i]);
		return deploy->scripts.count;
	}

	deploy_select_clean(deploy->rehearsal);
	for (int i = 0; i < deploy->scripts.count; i++)
	{
		ScriptRun run = run_with_remedy(
			deploy->scripts.items[i],
			lacks_real_rows(deploy) ? pass_over : provide_or_leave_out, NULL);

		if (run.error != NULL)
		{
			report_failure(&deploy->files[i], "rows", &run,
						   "in a new database");
			return i;
		}
		run_free(&run);
	}
	return deploy->scripts.count;
}

/* Would applying the deploy once more serve a later one, or show anything? */
static bool
must_apply(const DeployTrial *deploy)
{
	const Rehearsal *rehearsal = deploy->rehearsal;

	return rehearsal->done + deploy->scripts.count < rehearsal->ups.count ||
		   rehearsal->awaits_seed ||
		   (may_have_made_up_rows(deploy) && !lacks_real_rows(deploy));
}

/* Append the outcomes of the trial "rows", or those of the others. */
static void
append_outcomes(Array *outcomes, const Trials *trials, bool of_rows)
{
	for (int i = 0; i < trials->outcomes.count; i++)
	{
		const Outcome *outcome = trials->outcomes.items[i];

		if ((strcmp(outcome->trial, "rows") == 0) == of_rows)
			array_append(outcomes, outcome);
	}
}

bool
deploy_rehearse(Rehearsal *rehearsal)
{
	DeployTrial deploy = {rehearsal};
	Trials *failed;
	int applied;

	gather_files(&deploy);
	while ((failed = attempt_deploy(&deploy)) != NULL &&
		   prepare_retry(&deploy, failed))
		continue;
	old_code_free(&deploy.old_code);

	report_rows(&deploy, failed ? &failed->once : NULL);
	applied = failed ? (int) (failed - deploy.files) : deploy.scripts.count;
	if (failed != NULL)
		report_failure(failed, "once", &failed->once, "");
	else if (must_apply(&deploy))
		applied = apply_cleanly(&deploy);

	for (int i = 0; i < deploy.scripts.count; i++)
	{
		append_outcomes(rehearsal->outcomes, &deploy.files[i], true);
		append_outcomes(rehearsal->outcomes, &deploy.files[i], false);
	}
	rehearsal->done += Min(applied + 1, deploy.scripts.count);
	rehearsal->work_is_current = !copies_are_clusters();
	if (copies_are_clusters())
		copies_reset(false);
	pg_free(deploy.files);
	return applied == deploy.scripts.count;
}
