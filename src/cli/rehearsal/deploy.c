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
#include "cli/base/words.h"
#include "cli/rehearsal/again.h"
#include "cli/rehearsal/asked.h"
#include "cli/rehearsal/crash.h"
#include "cli/rehearsal/deploy.h"
#include "cli/rehearsal/down.h"
#include "cli/rehearsal/harms.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/losses.h"
#include "cli/rehearsal/new_code.h"
#include "cli/rehearsal/old_code.h"
#include "cli/rehearsal/once.h"
#include "cli/rehearsal/queries.h"
#include "cli/rehearsal/sequences.h"
#include "cli/rehearsal/setbacks.h"
#include "cli/rehearsal/stage.h"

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
	Array setbacks;
	AppliedDeploy applied;
	char *parts; /* from losses_prepare() */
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

/* Find the files of the next deploy, and plan its first attempt. */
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

/* Begin an attempt: fill COPY_WORK, and note how it is before the deploy. */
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

	session = stage_client();
	rows_make(&deploy->rows, session);

	if (deploy->setbacks.count == 0)
		deploy->unfilled = deploy->rows.unfilled;
	deploy->applied = (AppliedDeploy){&deploy->scripts};
	pg_free(deploy->parts);
	deploy->parts =
		losses_prepare(session, &deploy->scripts, deploy->rows.affected);
	if (rehearsal->is_check)
	{
		sequences_catch_up(session, &deploy->scripts);
		old_code_free(&deploy->old_code);
		deploy->old_code = old_code_learn(session, &deploy->rows);
	}
	if (rehearsal->queries.count > 0 && deploy->queries == NULL)
		deploy->queries = queries_prepare(session, &rehearsal->queries);
}

/* A reused COPY_WORK may still have the rows of an earlier deploy. */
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

		if (!begins_with(name, "afterMigrate") || strstr(name, "Error") != NULL)
			continue;
		if (!any)
			copies_make(COPY_WORK, COPY_SPARE);
		any = true;
		run_script(script, (RunPlan){0});
	}
	return any;
}

/* Try old code, the application's queries, and new code. */
static void
try_clients(DeployTrial *deploy, PGconn *session)
{
	Rehearsal *rehearsal = deploy->rehearsal;
	int done = rehearsal->done + deploy->scripts.count;
	Array later = {rehearsal->ups.items + done, rehearsal->ups.count - done};

	old_code_retry(session, &deploy->old_code, &deploy->rows);
	if (deploy->queries != NULL)
	{
		if (later.count == 0)
			queries_warn(&rehearsal->queries, deploy->queries);
		queries_retry(session, &rehearsal->queries, deploy->queries,
					  &deploy->scripts);
		deploy->queries = NULL;
	}
	new_code_try(session, &deploy->applied, &later, &deploy->old_code.errors);
}

/* Observe what is judged only once the whole deploy has run. */
static void
judge_deploy(DeployTrial *deploy)
{
	bool is_in_spare = run_callbacks(deploy->rehearsal);
	PGconn *session;

	/* A session keeps PL/pgSQL functions compiled for the old column types. */
	if (deploy->rows.has_functions)
		copies_keep(NULL);
	session = stage_client();

	losses_observe(session, &deploy->applied, deploy->parts);
	asked_observe(session, &deploy->applied);
	if (deploy->rehearsal->is_check)
		try_clients(deploy, session);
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
	applied_add(&deploy->applied, &trials->once);
	if (trials->once.error != NULL)
		return false;

	/* This comes first, since even a second run that aborts moves sequences. */
	if (index == deploy->scripts.count - 1)
		judge_deploy(deploy);
	if (index == deploy->tried)
	{
		deploy_show(deploy->rehearsal, number, "again");
		try_again(trials);
		observe_once(trials);
		try_crashes(trials);
		try_down(trials);
		deploy->tried += !trials->needs_cluster;
	}
	trials_free_images(trials);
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

	if (statement_has(statement, TRAIT_COMMITS))
		return false;
	return error_is(run->error, FOREIGN_KEY_VIOLATION " " NO_DATA_FOUND) ||
		   (error_is(run->error, NOT_NULL_VIOLATION) &&
			statement_has(statement, TRAIT_LOOKS_UP));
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
			deploy->files[i].up->file->observations = (Array){0};
			deploy->files[i].down->file->observations = (Array){0};
		}
		deploy->tried = 0;
		copies_reset(true);
		return true;
	}
	if (provide_or_leave_out(run) || (start != START_COPIED && !blames_values))
		return true;

	if (deploy->rows.any)
		rows_reduce(&deploy->rows, run,
					setbacks_add(&deploy->setbacks, &deploy->applied));
	else if (lacks_real_rows(deploy) && needs_a_row(run))
	{
		setbacks_add(&deploy->setbacks, &deploy->applied);
		run_failed_statement(run)->left_out =
			"was left out, since it needs a row that is not there";
	}
	else
		return false;

	if (blames_values && start != START_REUSED && failed == deploy->files &&
		run->commits == 0)
		deploy->start = START_EMPTIED;
	return true;
}

/*
 * Observe a table that has no rows, on the file that is most about it.  If no
 * file names it, once in a series is enough.
 */
static void
observe_unfilled(DeployTrial *deploy, const Unfilled *table)
{
	Clues clues = {0};
	Blame blame;

	array_append(&clues.names, table->name);
	blame = blame_by_clues(&deploy->scripts, &clues);
	if (array_add_string(&deploy->rehearsal->unfilled, table->name) ||
		blame.score > 0)
		observe(blame, TRIAL_ROWS, OBSERVED_UNTRIED, table->problem)->line = 0;
}

/* A Remedy for a statement that has worked on made-up rows, and needs them */
static bool
pass_over(const ScriptRun *run)
{
	SentStatement *statement = run_failed_statement(run);

	if (provide_or_leave_out(run))
		return true;
	if (!error_depends_on_values(run->error) ||
		statement_has(statement, TRAIT_COMMITS))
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
			observe_failure(&run, TRIAL_ROWS, OBSERVED_ERROR,
							"in a new database");
			return i;
		}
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

	pg_free(deploy.parts);

	harms_observe(&deploy.applied);
	for (int i = 0; failed == NULL && i < deploy.unfilled.count; i++)
		observe_unfilled(&deploy, deploy.unfilled.items[i]);
	setbacks_observe(&deploy.setbacks, failed ? &failed->once : NULL);
	applied = failed ? (int) (failed - deploy.files) : deploy.scripts.count;
	if (failed != NULL)
		observe_failure(&failed->once, TRIAL_ONCE, OBSERVED_ERROR, "");
	else if (must_apply(&deploy))
		applied = apply_cleanly(&deploy);

	rehearsal->done += Min(applied + 1, deploy.scripts.count);
	rehearsal->work_is_current = !copies_are_clusters();
	if (copies_are_clusters())
		copies_reset(false);
	pg_free(deploy.files);
	return applied == deploy.scripts.count;
}
