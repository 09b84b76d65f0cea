/*
 * crash.c
 *		The trial "crash": stopping a migration between its commits, and
 *		running it again.
 *
 * A crash anywhere between two commits leaves the same database, so we need
 * only crash just before each commit.  A crash after the last commit is covered
 * by the trial "again".
 */
#include "postgres_fe.h"

#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/observe.h"
#include "cli/rehearsal/trial.h"

/* A loop may commit thousands of times.  We try only its first and last few. */
#define ENDS_TRIED 3

typedef struct Crash
{
	Trials *trials;
	int commit;	   /* the last commit before the crash */
	int statement; /* the statement that makes that commit */
	ScriptRun rerun;
} Crash;

static void
crash_and_rerun(Crash *crash)
{
	const SentScript *script = crash->trials->up;
	ScriptRun cut = trials_run(crash->trials, script, 0, crash->commit + 1);
	int first = Min(cut.reached, script->count - 1);

	while (first > 0 && !script->statements[first].resumes)
		first--;
	run_free(&cut);
	crash->rerun = trials_run(crash->trials, script, first, 0);
}

static void
repeat_crash(void *arg)
{
	Crash twin = *(Crash *) arg;

	copies_make(COPY_BEFORE, COPY_SPARE);
	image_shift_sequences();
	crash_and_rerun(&twin);
	run_free(&twin.rerun);
}

/* Try one crash.  Returns a description of what went wrong, or NULL. */
static char *
try_crash(Crash *crash)
{
	const Image *expected = trials_image_after(crash->trials);
	Array differences;

	copies_make(COPY_BEFORE, COPY_SPARE);
	crash_and_rerun(crash);
	run_free(&crash->rerun);
	if (crash->rerun.error != NULL)
		return psprintf("the re-run fails at %s", run_failure(&crash->rerun));

	differences = image_compare(expected, trials_take_image(crash->trials),
								repeat_crash, crash);
	return differences.count == 0
			   ? NULL
			   : psprintf("the re-run ends unlike a clean run:\n%s",
						  differences_describe(&differences));
}

/*
 * Blame the statement at which the re-run fails, or else those that were
 * committed.  A command such as CREATE INDEX CONCURRENTLY has no safer form, so
 * what a crash within it leaves is only evidence for a rule that predicts it.
 */
static void
observe_crash(const Crash *crash, bool within, const char *detail)
{
	const SentScript *script = crash->trials->up;
	const SentStatement *crashed = &script->statements[crash->statement];
	bool in_command = within && !statement_begins(crashed, "do call");
	Blame blame = blame_line(script->file, crash->rerun.error
											   ? run_error_line(&crash->rerun)
											   : crashed->line);

	for (int i = 0;
		 crash->rerun.error == NULL && !in_command && i < crash->statement; i++)
		blame_add_line(&blame, script->statements[i].line);
	observe(blame, in_command ? OBSERVED_INTERRUPTED : OBSERVED_CRASH,
			psprintf("After %s", detail));
}

/* Try one crash, and report it unless an earlier one did the same harm. */
static void
judge_crash(Crash *crash, Array *harms)
{
	Trials *trials = crash->trials;
	int line = trials->up->statements[crash->statement].line;
	bool within = crash->commit < trials->once.seen[crash->statement].commits;
	char *harm = try_crash(crash);
	const char *detail;

	if (harm == NULL || !array_add_string(harms, harm))
		return;
	detail = psprintf("a crash %s line %d, %s",
					  within ? "within" : "that follows", line, harm);
	trials_report(trials, "crash",
				  crash->rerun.error ? VERDICT_STUCK : VERDICT_DIVERGES, line,
				  psprintf("after %s", detail));
	observe_crash(crash, within, detail);
}

void
try_crashes(Trials *trials)
{
	const ScriptRun *once = &trials->once;
	Crash crash = {trials, .commit = 1};
	Array harms = {0};
	bool can_crash = script_may_commit_twice(trials->up);
	int tried = 0;

	for (; can_crash && crash.statement < once->reached; crash.statement++)
	{
		int first = crash.commit;
		int last = Min(once->seen[crash.statement].commits, once->commits - 1);

		for (; crash.commit <= last; crash.commit++)
		{
			if (crash.commit - first >= ENDS_TRIED &&
				last - crash.commit >= ENDS_TRIED)
				continue;
			judge_crash(&crash, &harms);
			tried++;
		}
	}

	if (harms.count > 0 || trials_report_unexercised(
							   trials, "crash", tried > 0 ? once->reached : 0))
		return;
	trials_report(
		trials, "crash", VERDICT_RECOVERS, 0,
		tried > 0 ? psprintf("%d crash%s tried", tried, tried == 1 ? "" : "es")
				  : "");
}
