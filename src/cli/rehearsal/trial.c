/*
 * trial.c
 *		What the trials of one migration have in common.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/trial.h"

ScriptRun
trials_run(Trials *trials, const SentScript *script, RunPlan plan)
{
	ScriptRun run = run_script(script, plan);

	trials->needs_cluster |= run_needs_cluster(&run);
	return run;
}

Observation *
trials_observe(const Trials *trials, Trial trial, ObservationKind kind,
			   int line, const char *message)
{
	return observe(blame_line(trials->up->file, line), trial, kind, message);
}

bool
trials_observe_inconclusive(const Trials *trials, Trial trial, int count)
{
	StringInfoData notes;
	int first_line = 0;

	initStringInfo(&notes);
	for (int i = 0; i < count; i++)
	{
		const char *why = run_why_idle(&trials->once, i);
		int line = trials->up->statements[i].line;

		if (why == NULL)
			continue;
		appendStringInfo(&notes, "\nline %d: %s", line, why);
		first_line = first_line > 0 ? first_line : line;
	}
	if (notes.len > 0)
		trials_observe(trials, trial, OBSERVED_INCONCLUSIVE, first_line,
					   notes.data + 1);
	return notes.len > 0;
}

/* Plain DML is not taken to change the schema. */
Image *
trials_take_image(const Trials *trials)
{
	return image_take(
		!script_has_only(trials->up, TRAIT_DML | TRAIT_BEGINS | TRAIT_COMMITS),
		true);
}

const Image *
trials_image_after(Trials *trials)
{
	if (trials->after == NULL)
	{
		copies_select(COPY_WORK);
		trials->after = trials_take_image(trials);
	}
	return trials->after;
}

void
trials_free_images(Trials *trials)
{
	PQclear(trials->before);
	PQclear(trials->after);
	trials->before = trials->after = NULL;
}
