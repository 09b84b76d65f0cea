/*
 * blame.c
 *		Finding the statements that caused something, and recording it there.
 *
 * An event has its statement.  But a failure of old code does not say which
 * statement caused it, so we blame those that best match the evidence.
 */
#include "postgres_fe.h"

#include "cli/base/words.h"
#include "cli/rehearsal/blame.h"

void
blame_add_line(Blame *blame, int line)
{
	array_append(&blame->lines->children,
				 json_make(JSON_LITERAL, psprintf("%d", Max(line, 1))));
}

Blame
blame_line(MigrationFile *file, int line)
{
	Blame blame = {file, line, json_make(JSON_ARRAY, NULL)};

	blame_add_line(&blame, line);
	return blame;
}

Blame
blame_event(const RunEvent *event)
{
	return blame_line(event->script->file, event->statement->line);
}

/*
 * Count 2 for each clue that matches, and 1 more for acting on the harmed
 * object.
 */
static int
score_of(const SentStatement *statement, const Clues *clues)
{
	int score = 2 * (statement_has(statement, clues->traits) +
					 text_mentions(clues->text, statement->subject));

	for (int i = 0; i < clues->names.count; i++)
		score +=
			2 * statement_names(statement, clues->names.items[i]) +
			(i == 0 && strcmp(statement->subject, clues->names.items[i]) == 0);
	return score;
}

void
blame_consider(Blame *blame, const SentScript *script, int index,
			   const Clues *clues)
{
	const SentStatement *statement = &script->statements[index];
	int score;

	if (statement->text == NULL || statement_has(statement, TRAIT_INERT))
		return;
	score = score_of(statement, clues);
	if (blame->lines != NULL && score == blame->score &&
		script->file == blame->file)
		blame_add_line(blame, statement->line);
	else if (score >= blame->score)
		*blame = blame_line(script->file, statement->line);
	blame->score = Max(blame->score, score);
}

Blame
blame_by_clues(const Array *scripts, const Clues *clues)
{
	Blame blame = {0};

	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int index = 0; index < script->count; index++)
			blame_consider(&blame, script, index, clues);
	}
	return blame.file ? blame
					  : blame_line(((SentScript *) scripts->items[0])->file, 0);
}

void
clues_add_quoted(Clues *clues, const char *message)
{
	const char *end;

	for (; (message = strchr(message, '"')) && (end = strchr(++message, '"'));
		 message = end + 1)
	{
		const char *dot = memchr(message, '.', end - message);
		const char *start = dot ? dot + 1 : message;

		array_append(&clues->names, pnstrdup(start, end - start));
	}
}

Observation *
observe(Blame blame, Trial trial, ObservationKind kind, const char *message)
{
	Observation *observation = pg_malloc(sizeof(Observation));

	*observation = (Observation){blame.file->name, trial,	kind,	blame.line,
								 blame.lines,	   message, message};
	array_append(&blame.file->observations, observation);
	return observation;
}
