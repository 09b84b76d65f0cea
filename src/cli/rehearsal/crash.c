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

#include "cli/rehearsal/trial.h"
#include "cli/scratch/copies.h"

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
	ScriptRun cut = run_script(script, 0, crash->commit + 1);
	int first = Min(cut.reached, script->count - 1);

	while (first > 0 && !script->statements[first].resumes)
		first--;
	run_free(&cut);
	crash->rerun = run_script(script, first, 0);
}

static void
repeat_crash(void *arg)
{
	Crash twin = *(Crash *) arg;

	copies_restore(twin.trials->before);
	image_shift_sequences();
	crash_and_rerun(&twin);
	run_free(&twin.rerun);
}

/* Try one crash.  Returns a description of what went wrong, or NULL. */
static char *
try_crash(Crash *crash, Verdict *verdict)
{
	const Image *clean = trials_clean_image(crash->trials);
	char *harm;

	copies_restore(crash->trials->before);
	crash_and_rerun(crash);
	*verdict = crash->rerun.error ? VERDICT_STUCK : VERDICT_DIVERGES;
	if (crash->rerun.error != NULL)
		harm = psprintf("the re-run fails at %s", run_failure(&crash->rerun));
	else if ((harm = image_compare(clean, image_take(true), repeat_crash,
								   crash)) != NULL)
		harm = psprintf("the re-run ends unlike a clean run:\n%s", harm);
	run_free(&crash->rerun);
	return harm;
}

/* Try one crash, and report it unless an earlier one did the same harm. */
static void
judge_crash(Crash *crash, Array *harms)
{
	Trials *trials = crash->trials;
	int line = trials->up->statements[crash->statement].line;
	bool within = crash->commit < trials->once.seen[crash->statement].commits;
	Verdict verdict;
	char *harm = try_crash(crash, &verdict);

	for (int i = 0; harm != NULL && i < harms->count; i++)
	{
		if (strcmp(harms->items[i], harm) == 0)
			return;
	}
	if (harm == NULL)
		return;
	array_append(harms, harm);
	trials_report(trials, "crash", verdict, line,
				  psprintf("after a crash %s line %d, %s",
						   within ? "within" : "that follows", line, harm));
}

void
try_crashes(Trials *trials)
{
	const ScriptRun *once = &trials->once;
	Crash crash = {trials, .commit = 1};
	Array harms = {0};
	int tried = 0;

	for (; crash.statement < once->reached; crash.statement++)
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
