/*
 * trial.c
 *		Running a migration once, and what its other trials have in common.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/observe.h"
#include "cli/rehearsal/trial.h"

#define UNEXERCISED "touches no row, so it is not exercised"

void
trials_report(Trials *trials, const char *trial, Verdict verdict, int line,
			  const char *detail)
{
	Outcome *outcome = pg_malloc(sizeof(Outcome));

	*outcome = (Outcome){trials->up->file->name, trial, verdict, line, detail};
	array_append(&trials->outcomes, outcome);
}

/* Run a script in the selected copy. */
ScriptRun
trials_run(Trials *trials, const SentScript *script, int first,
		   int fatal_commit)
{
	ScriptRun run = run_script(script, first, fatal_commit);

	trials->needs_cluster |= run_needs_cluster(&run);
	return run;
}

/*
 * Take an image to compare runs by.  Plain DML is not taken to change the
 * schema.
 */
Image *
trials_take_image(const Trials *trials)
{
	bool with_schema = false;

	for (int i = 0; i < trials->up->count; i++)
		with_schema |=
			!statement_begins(&trials->up->statements[i],
							  "begin commit delete insert update with");
	return image_take(with_schema, true);
}

/* Return the image after one clean run.  This may select COPY_WORK. */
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

/* Say why a statement's trials show nothing, or return NULL. */
static const char *
why_unexercised(const ScriptRun *run, int index)
{
	const SentStatement *statement = &run->script->statements[index];
	const Observation *seen = &run->seen[index];

	if (statement->left_out != NULL)
		return *statement->left_out ? statement->left_out : NULL;
	return seen->found_none || (statement->changes_data && !seen->changed_rows)
			   ? UNEXERCISED
			   : NULL;
}

/* The notes on a run's statements, and the line of the first */
typedef struct Notes
{
	StringInfoData text;
	int line;
} Notes;

/* The note may be NULL. */
static void
add_note(Notes *notes, const SentStatement *statement, const char *note)
{
	if (note == NULL)
		return;
	if (notes->line == 0)
	{
		initStringInfo(&notes->text);
		notes->line = statement->line;
	}
	appendStringInfo(&notes->text, "%sline %d: %s",
					 notes->text.len > 0 ? "\n" : "", statement->line, note);
}

/*
 * Report those of the first "count" statements that touched no row.  Returns
 * false if there are none.
 */
bool
trials_report_unexercised(Trials *trials, const char *trial, int count)
{
	Notes notes = {0};

	for (int i = 0; i < count; i++)
	{
		add_note(&notes, &trials->up->statements[i],
				 why_unexercised(&trials->once, i));
	}
	if (notes.line > 0)
		trials_report(trials, trial, VERDICT_NOT_EXERCISED, notes.line,
					  notes.text.data);
	return notes.line > 0;
}

void
try_once(Trials *trials)
{
	if (script_may_commit_twice(trials->up))
		copies_make(COPY_WORK, COPY_BEFORE);
	copies_select(COPY_WORK);
	if (trials->down->count > 0 && !trials->is_check)
		trials->before = image_take(true, false);

	/* What simple DDL does is only shown by "rehearse". */
	trials->once = trials->is_check && script_is_simple(trials->up)
					   ? run_without_reports(trials->up)
					   : run_script(trials->up, 0, 0);
	trials->needs_cluster = run_needs_cluster(&trials->once);
}

static void
report_once(Trials *trials)
{
	const ScriptRun *run = &trials->once;
	Verdict verdict = VERDICT_APPLIES;
	Notes notes = {0};

	for (int i = 0; i < run->reached; i++)
	{
		add_note(&notes, &trials->up->statements[i], run->seen[i].work);
		add_note(&notes, &trials->up->statements[i], why_unexercised(run, i));
		if (trials->up->statements[i].needs_network)
			verdict = VERDICT_NOT_EXERCISED;
	}
	trials_report(trials, "once", verdict, notes.line,
				  notes.line > 0 ? notes.text.data : "");
}

void
try_the_rest(Trials *trials)
{
	observe_begin(trials->up->file);
	report_once(trials);
	try_again(trials);
	try_crashes(trials);
	try_down(trials);

	for (int i = 0; i < trials->once.reached; i++)
	{
		const char *why = why_unexercised(&trials->once, i);

		if (why != NULL)
			observe(
				blame_line(trials->up->file, trials->up->statements[i].line),
				OBSERVED_UNTRIED, psprintf("This statement %s", why));
	}
}

void
trials_free(Trials *trials)
{
	run_free(&trials->once);
	PQclear(trials->before);
	PQclear(trials->after);
	trials->before = trials->after = NULL;
}
