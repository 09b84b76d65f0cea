/*
 * observe.c
 *		Recording what a trial has shown about a file, for "idemkey check".
 *
 * A difference in the database does not say which statement made it.  We blame
 * those that mention the most of the names in the evidence.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/observe.h"

/* A statement names the object that it acts on within this many bytes. */
#define HEAD_LENGTH 80

void
blame_add_line(Blame *blame, int line)
{
	array_append(&blame->lines->children,
				 json_make(JSON_LITERAL, psprintf("%d", Max(line, 1))));
}

Blame
blame_line(MigrationFile *file, int line)
{
	Blame blame = {file, json_make(JSON_ARRAY, NULL)};

	blame_add_line(&blame, line);
	return blame;
}

void
blame_consider(Blame *blame, const SentScript *script, int index,
			   const Array *names)
{
	const SentStatement *statement = &script->statements[index];
	char *head;
	int score = 0;

	if (statement->text == NULL ||
		statement_begins(statement, "begin commit set comment"))
		return;
	head = pnstrdup(statement->text, HEAD_LENGTH);
	for (int i = 0; i < names->count; i++)
		score += 2 * text_mentions(statement->text, names->items[i]) +
				 (i == 0 && text_mentions(head, names->items[i]));
	pg_free(head);

	if (blame->lines != NULL && score == blame->score &&
		script->file == blame->file)
		blame_add_line(blame, statement->line);
	else if (score >= blame->score)
		*blame = blame_line(script->file, statement->line);
	blame->score = Max(blame->score, score);
}

Blame
blame_by_names(const Array *scripts, const Array *names)
{
	Blame blame = {0};

	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int index = 0; index < script->count; index++)
			blame_consider(&blame, script, index, names);
	}
	return blame.file ? blame
					  : blame_line(((SentScript *) scripts->items[0])->file, 1);
}

void
append_quoted_names(Array *names, const char *message)
{
	const char *end;

	for (; (message = strchr(message, '"')) && (end = strchr(++message, '"'));
		 message = end + 1)
	{
		const char *dot = memchr(message, '.', end - message);
		const char *start = dot ? dot + 1 : message;

		array_append(names, pnstrdup(start, end - start));
	}
}

void
append_table_names(Array *names, const char *text)
{
	bool is_next = false;

	for (char *word = strtok(pg_strdup(text), " \t\r\n(),;"); word;
		 word = strtok(NULL, " \t\r\n(),;"))
	{
		char *name = strrchr(word, '.') ? strrchr(word, '.') + 1 : word;

		if (is_next)
			array_append(names, pnstrdup(name + (*name == '"'),
										 strcspn(name + (*name == '"'), "\"")));
		is_next = text_mentions("from into join update", word);
	}
}

void
observe_begin(MigrationFile *file)
{
	if (file->observed == NULL)
		file->observed = json_make(JSON_ARRAY, NULL);
}

static const char *
as_sentences(const char *message)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const char *p = message;; p++)
	{
		bool ends = *p == '\0' || (*p == '\n' && p[1] != ' ');

		if (ends && text.len > 0 &&
			strchr(".:?", text.data[text.len - 1]) == NULL)
			appendStringInfoChar(&text, '.');
		if (*p == '\0')
			return text.data;
		appendStringInfoChar(&text, *p == '\n' ? ' ' : *p);
		if (*p == '\n')
			p += strspn(p + 1, " ");
	}
}

void
observe(Blame blame, const char *kind, const char *message)
{
	Json *observed = json_make(JSON_OBJECT, NULL);

	json_set(observed, "kind", json_make(JSON_STRING, kind));
	json_set(observed, "lines", blame.lines);
	json_set(observed, "message",
			 json_make(JSON_STRING, as_sentences(message)));
	observe_begin(blame.file);
	array_append(&blame.file->observed->children, observed);
}
