/*
 * once.c
 *		The trial "once": running a migration for the first time.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/once.h"

void
try_once(Trials *trials)
{
	if (script_may_commit_twice(trials->up))
		copies_make(COPY_WORK, COPY_BEFORE);
	copies_select(COPY_WORK);
	if (trials->down->count > 0 && !trials->is_check)
		trials->before = image_take(true, false);
	trials->once = run_script(trials->up, (RunPlan){.with_reports = true});
	trials->needs_cluster = run_needs_cluster(&trials->once);
}

void
observe_once(const Trials *trials)
{
	const ScriptRun *run = &trials->once;

	trials_observe(trials, TRIAL_ONCE, OBSERVED_APPLIED, 0, "");
	for (int i = 0; i < run->reached; i++)
	{
		const SentStatement *statement = &trials->up->statements[i];
		const char *why = run_why_idle(run, i);

		if (*run->reports[i].work != '\0' && !trials->is_check)
			trials_observe(trials, TRIAL_ONCE, OBSERVED_APPLIED,
						   statement->line, run->reports[i].work);
		if (why != NULL && !statement->always_fails)
			trials_observe(trials, TRIAL_ONCE,
						   statement->needs_network ? OBSERVED_UNTRIED
													: OBSERVED_IDLE,
						   statement->line, psprintf("This statement %s", why))
				->detail = why;
	}
}
