/*
 * trial.c
 *		Running a migration once, then again, and then its down migration.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/trial.h"
#include "cli/scratch/copies.h"

#define UNEXERCISED "touches no row, so it is not exercised"

void
trials_report(Trials *trials, const char *trial, Verdict verdict, int line,
			  const char *detail)
{
	Outcome *outcome = pg_malloc(sizeof(Outcome));

	*outcome = (Outcome){trials->up->file->name, trial, verdict, line, detail};
	array_append(trials->outcomes, outcome);
}

/* Return the image after one clean run.  This may restore that state. */
const Image *
trials_clean_image(Trials *trials)
{
	if (trials->clean == NULL)
	{
		copies_restore(trials->after);
		trials->clean = image_take(true);
	}
	return trials->clean;
}

static bool
is_unexercised(const ScriptRun *run, int index)
{
	const Observation *seen = &run->seen[index];

	return seen->found_none ||
		   (run->script->statements[index].changes_data && !seen->changed_rows);
}

/* The notes on a run's statements, and the line of the first */
typedef struct Notes
{
	StringInfoData text;
	int line;
} Notes;

static void
add_note(Notes *notes, const SentStatement *statement, const char *note)
{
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
		if (is_unexercised(&trials->once, i))
			add_note(&notes, &trials->up->statements[i], UNEXERCISED);
	}
	if (notes.line > 0)
		trials_report(trials, trial, VERDICT_NOT_EXERCISED, notes.line,
					  notes.text.data);
	return notes.line > 0;
}

bool
try_once(Trials *trials)
{
	ScriptRun *run = &trials->once;
	Notes notes = {0};

	*run = run_with_provisions(trials->up, trials->before);
	if (run->error != NULL)
	{
		trials_report(trials, "once", VERDICT_FAILS, run_error_line(run),
					  run_failure(run));
		return false;
	}
	copies_save(trials->after);

	for (int i = 0; i < run->reached; i++)
	{
		if (run->seen[i].work != NULL)
			add_note(&notes, &trials->up->statements[i], run->seen[i].work);
		if (is_unexercised(run, i))
			add_note(&notes, &trials->up->statements[i], UNEXERCISED);
	}
	trials_report(trials, "once", VERDICT_APPLIES, notes.line,
				  notes.line > 0 ? notes.text.data : "");
	return true;
}

static void
repeat_second_run(void *arg)
{
	const Trials *trials = arg;
	ScriptRun run;

	copies_restore(trials->after);
	image_shift_sequences();
	run = run_script(trials->up, 0, 0);
	run_free(&run);
}

/*
 * Describe what a second run changed, or return NULL.  If it committed nothing,
 * as most do, we need not compare.
 */
static char *
changes_of(Trials *trials, const ScriptRun *again)
{
	Image *actual;

	if (again->commits == 0)
		return NULL;
	actual = image_take(true);
	return image_compare(trials_clean_image(trials), actual, repeat_second_run,
						 trials);
}

/*
 * Return the line of the one statement that changed rows, or 0 if not just one.
 */
static int
line_to_blame(const ScriptRun *again)
{
	int line = 0;

	for (int i = 0; i < again->kept; i++)
	{
		if (again->seen[i].changed_rows && line > 0)
			return 0;
		if (again->seen[i].changed_rows)
			line = again->script->statements[i].line;
	}
	return line;
}

/*
 * Count a statement as exercised if it found rows in either run.  A DELETE may
 * find them only in the second.
 */
static void
credit_second_run(ScriptRun *once, const ScriptRun *again)
{
	for (int i = 0; i < again->reached; i++)
	{
		once->seen[i].changed_rows |= again->seen[i].changed_rows;
		once->seen[i].found_none &= again->seen[i].found_none;
	}
}

static void
report_harmless(Trials *trials, const ScriptRun *again)
{
	if (trials_report_unexercised(trials, "again", again->kept))
		return;
	if (again->error != NULL)
		trials_report(trials, "again", VERDICT_ABORTS, run_error_line(again),
					  run_failure(again));
	else
		trials_report(trials, "again", VERDICT_NO_OP, 0, "");
}

void
try_again(Trials *trials)
{
	ScriptRun again;
	const char *changes;

	copies_restore(trials->after);
	again = run_script(trials->up, 0, 0);
	credit_second_run(&trials->once, &again);

	if (again.timed_out)
		trials_report(trials, "again", VERDICT_STUCK, run_error_line(&again),
					  run_failure(&again));
	else if ((changes = changes_of(trials, &again)) == NULL)
		report_harmless(trials, &again);
	else
		trials_report(trials, "again", VERDICT_DOUBLE_APPLIES,
					  line_to_blame(&again),
					  again.error ? psprintf("%s\nand then it aborts at %s",
											 changes, run_failure(&again))
								  : changes);
	run_free(&again);
}

void
try_down(Trials *trials)
{
	const MigrationFile *file = trials->down->file;
	Image *before;
	ScriptRun run;
	const char *changes;

	if (trials->down->count == 0)
		return;
	copies_restore(trials->before);
	before = image_take(false);
	copies_restore(trials->after);
	run = run_script(trials->down, 0, 0);

	if (run.error != NULL && file == trials->up->file)
		trials_report(trials, "down", VERDICT_FAILS, run_error_line(&run),
					  run_failure(&run));
	else if (run.error != NULL)
		trials_report(trials, "down", VERDICT_FAILS, 0,
					  psprintf("%s, %s", file->name, run_failure(&run)));
	else if ((changes = image_compare(before, image_take(false), NULL, NULL)) !=
			 NULL)
		trials_report(trials, "down", VERDICT_DIFFERS, 0, changes);
	else
		trials_report(trials, "down", VERDICT_RESTORES, 0, "");
	run_free(&run);
	PQclear(before);
}
