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
#include "cli/rehearsal/crash.h"

/* A loop may commit thousands of times.  We try only its first and last few. */
#define ENDS_TRIED 3

typedef struct Crash
{
	Trials *trials;
	int commit;	   /* the last commit before the crash */
	int statement; /* the statement that makes that commit */
	ScriptRun rerun;
	int differences; /* between the re-run's end and a clean run's */
} Crash;

/* End a run at the crash, and run it again from where its runner would. */
static void
crash_and_rerun(Crash *crash)
{
	const SentScript *script = crash->trials->up;
	ScriptRun cut = trials_run(crash->trials, script,
							   (RunPlan){.fatal_commit = crash->commit + 1});
	int first = Min(cut.reached, script->count - 1);

	while (first > 0 && !script->statements[first].resumes)
		first--;
	crash->rerun = trials_run(crash->trials, script, (RunPlan){.first = first});
}

/* A Repeat for a Crash */
static void
repeat_crash(void *arg)
{
	Crash twin = *(Crash *) arg;

	copies_make(COPY_BEFORE, COPY_SPARE);
	image_shift_sequences();
	crash_and_rerun(&twin);
}

/* Try one crash.  Returns a description of what went wrong, or NULL. */
static char *
try_crash(Crash *crash)
{
	const Image *expected = trials_image_after(crash->trials);
	Array differences;

	copies_make(COPY_BEFORE, COPY_SPARE);
	crash_and_rerun(crash);
	if (crash->rerun.error != NULL)
		return psprintf("the re-run fails at %s", run_failure(&crash->rerun));

	differences = image_compare(expected, trials_take_image(crash->trials),
								repeat_crash, crash);
	crash->differences = differences.count;
	return differences.count == 0
			   ? NULL
			   : psprintf("the re-run ends unlike a clean run:\n%s",
						  differences_describe(&differences));
}

/* Say what kind of harm a crash has done.  "in_command" is as below. */
static ObservationKind
harm_of(const Crash *crash, const SentStatement *crashed, bool in_command)
{
	if (crash->rerun.error != NULL)
		return in_command ? OBSERVED_STUCK_WITHIN : OBSERVED_STUCK;
	if (!in_command)
		return OBSERVED_DIVERGED;
	return crash->differences == 1 && statement_has(crashed, TRAIT_PLAIN_INDEX)
			   ? OBSERVED_KEPT_INVALID
			   : OBSERVED_DIVERGED_WITHIN;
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
	bool in_command = within && !statement_has(crashed, TRAIT_BLOCK);
	bool is_stuck = crash->rerun.error != NULL;
	Observation *observation;
	Blame blame = blame_line(script->file, crash->rerun.error
											   ? run_error_line(&crash->rerun)
											   : crashed->line);

	for (int i = 0; !is_stuck && !in_command && i < crash->statement; i++)
		blame_add_line(&blame, script->statements[i].line);
	observation =
		observe(blame, TRIAL_CRASH, harm_of(crash, crashed, in_command),
				psprintf("After %s", detail));
	observation->line = crashed->line;
	observation->detail = psprintf("after %s", detail);
}

/* Try one crash, and observe it unless an earlier one did the same harm. */
static void
judge_crash(Crash *crash, Array *harms)
{
	Trials *trials = crash->trials;
	int line = trials->up->statements[crash->statement].line;
	bool within =
		crash->commit < trials->once.reports[crash->statement].commits;
	char *harm = try_crash(crash);

	if (harm != NULL && array_add_string(harms, harm))
		observe_crash(crash, within,
					  psprintf("a crash %s line %d, %s",
							   within ? "within" : "that follows", line, harm));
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
		int last =
			Min(once->reports[crash.statement].commits, once->commits - 1);

		for (; crash.commit <= last; crash.commit++)
		{
			if (crash.commit - first >= ENDS_TRIED &&
				last - crash.commit >= ENDS_TRIED)
				continue;
			judge_crash(&crash, &harms);
			tried++;
		}
	}

	if (harms.count > 0 ||
		trials_observe_inconclusive(trials, TRIAL_CRASH,
									tried > 0 ? once->reached : 0))
		return;
	trials_observe(
		trials, TRIAL_CRASH, OBSERVED_RECOVERED, 0,
		tried > 0 ? psprintf("%d crash%s tried", tried, tried == 1 ? "" : "es")
				  : "");
}
