/*
 * layout.c
 *		Identifying a file's runner, and dividing the file at its markers.
 *
 * Runners find their markers line by line, without regard to quotes.  We do the
 * same, so that an unclosed quote cannot hide the start of a down section.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/source/layout.h"
#include "lint/source/lexer.h"

/* Something that looks like a comment, and so may be a marker */
typedef struct Candidate
{
	int start;
	int words; /* offset after the comment's opening characters */
	bool begins_line;
} Candidate;

/* Find the first Candidate at or after the offset. */
static bool
next_candidate(const Text *text, int offset, Candidate *candidate)
{
	const char *data = text->data;

	CHECK_FOR_INTERRUPTS();
	for (int i = offset; i + 1 < text->length; i++)
		if ((data[i] == '-' && data[i + 1] == '-') ||
			(data[i] == '/' && data[i + 1] == '*'))
		{
			int before = i;

			while (before > 0 && is_blank(data[before - 1]))
				before--;
			*candidate = (Candidate){
				i, i + 2, before == 0 || is_newline(data[before - 1])};
			return true;
		}
	return false;
}

/* If the words are at this offset, return the offset after them; else 0. */
static int
match_words(const Text *text, int offset, const char *words)
{
	for (bool spaces = true; *words; words++)
	{
		while (spaces && offset < text->length && is_blank(text->data[offset]))
			offset++;
		spaces = *words == ' ';
		if (!spaces &&
			(offset == text->length || pg_ascii_tolower(text->data[offset++]) !=
										   pg_ascii_tolower(*words)))
			return 0;
	}
	return offset < text->length && is_name_char(text->data[offset]) ? 0
																	 : offset;
}

/*
 * Return the runner's marker that a Candidate is, or NULL.  Sets *end to the
 * offset after the marker's words.
 */
static const Marker *
find_marker(const Runner *runner, const Text *text, const Candidate *candidate,
			int *end)
{
	bool block = text->data[candidate->start] == '/';

	for (const Marker *marker = runner->markers; marker->words; marker++)
		if ((candidate->begins_line || marker->kind == MARKER_BREAKPOINT) &&
			(!block || marker->kind == MARKER_ROLLBACK) &&
			(!marker->first_line || candidate->start == 0) &&
			(*end = match_words(text, candidate->words, marker->words)) != 0)
			return marker;
	return NULL;
}

/*
 * Identify the runner.  Markers take priority over the name, since many runners
 * name files alike.  pg_dump's header is the exception, because a dump is often
 * pasted into a runner's file.
 */
static const Runner *
identify(const char *name, const Text *text)
{
	const Runner *named = name ? runner_classify(name).runner : plain_runner;
	const Runner *marked = plain_runner;
	Candidate candidate = {0};
	int end;

	while (next_candidate(text, candidate.words, &candidate))
		for (const Runner *runner = runners; runner < marked; runner++)
		{
			const Marker *marker = find_marker(runner, text, &candidate, &end);

			if (marker && marker->identifies)
				marked = runner;
		}
	return marked->transaction == RUNNER_ASSUMED && named != plain_runner
			   ? named
			   : marked;
}

/* Find the word that starts with "key", and return the rest of it, or NULL. */
static char *
option(const char *options, const char *key)
{
	size_t length = strlen(key);

	for (const char *p = options; *p; p += strcspn(p, " \t"))
	{
		p += strspn(p, " \t");
		if (pg_strncasecmp(p, key, length) == 0)
			return pnstrdup(p + length, strcspn(p + length, " \t"));
	}
	return NULL;
}

/* Test Liquibase's "dbms" option: a list of databases, with "!" to exclude. */
static bool
is_for_postgresql(char *dbms)
{
	if (!dbms)
		return true;
	for (char *p = dbms; *p; p++)
		*p = pg_ascii_tolower(*p);
	if (strstr(dbms, "postgresql"))
		return !strstr(dbms, "!postgresql");
	return *dbms == '!' || strcmp(dbms, "all") == 0;
}

/*
 * Reduce Liquibase's endDelimiter to a plain string, or NULL if it adds
 * nothing.  It is a regular expression, but seldom more than \n/ or /$.
 */
static const char *
plain_delimiter(char *pattern)
{
	size_t length;

	if (!pattern)
		return NULL;
	pattern += strspn(pattern, "\"^");
	if (strncmp(pattern, "\\n", 2) == 0)
		pattern += 2;
	length = strcspn(pattern, "\"\\$");
	pattern[length] = '\0';
	return length > 0 && *pattern != ';' ? pattern : NULL;
}

static bool
turns_transaction_off(const Runner *runner, const char *options)
{
	return runner->transaction_option &&
		   option(options, runner->transaction_option);
}

static void
begin_section(Layout *layout, Section *section, const char *options)
{
	const Runner *runner = layout->runner;
	bool off = turns_transaction_off(runner, options);

	section->down = false;
	section->begins = runner->transaction_per_section;
	section->no_transaction = off;
	layout->no_transaction |= off && !section->begins;
}

/*
 * Record the SQL of a rollback comment, from "start" to the end of the comment,
 * and move the Candidate past it.
 */
static void
add_rollback(Layout *layout, Section *section, const Text *text,
			 Candidate *candidate, int start)
{
	Span *span = palloc(sizeof(Span));
	Lexer sql;

	*span = (Span){start, candidate->words};
	if (text->data[candidate->start] == '/')
	{
		span->end = start;
		while (span->end < text->length - 1 &&
			   memcmp(text->data + span->end, "*/", 2) != 0)
			span->end++;
	}
	candidate->words = span->end;

	sql = lexer_over(text, *span);
	if (lexer_peek(&sql).kind == TOKEN_END || lexer_starts_with(sql, "empty") ||
		lexer_starts_with(sql, "not required"))
		return;
	section->rollback = lappend(section->rollback, span);
	layout->has_rollback = true;
}

/* Make *section describe the text after a marker that divides the file. */
static void
apply_marker(Layout *layout, Section *section, MarkerKind kind,
			 const char *options)
{
	section->begins = false;
	section->rollback = NIL;
	if (kind == MARKER_DOWN)
	{
		section->down = true;
		section->no_transaction =
			turns_transaction_off(layout->runner, options);
	}
	if (kind == MARKER_UP || kind == MARKER_CHANGESET)
		begin_section(layout, section, options);
	if (kind == MARKER_CHANGESET)
	{
		section->is_recorded = true;
		section->delimiter = plain_delimiter(option(options, "endDelimiter:"));
		section->skipped = option(options, "ignore:true") ||
						   !is_for_postgresql(option(options, "dbms:"));
	}
}

static void
add_section(Layout *layout, const Section *section, int end)
{
	Section *copy = palloc(sizeof(Section));

	*copy = *section;
	copy->span.end = end;
	layout->sections = lappend(layout->sections, copy);
}

Layout
layout_read(const char *name, const Text *text)
{
	Layout layout = {identify(name, text)};
	Section section = {0};
	Candidate candidate = {0};

	while (layout.runner->markers[0].words &&
		   next_candidate(text, candidate.words, &candidate))
	{
		int end;
		const Marker *marker =
			find_marker(layout.runner, text, &candidate, &end);
		char *options;

		if (!marker || marker->kind == MARKER_HEADER)
			continue;
		candidate.words = marker->kind == MARKER_BREAKPOINT
							  ? end
							  : line_end(text->data, end, text->length);
		options = pnstrdup(text->data + end, candidate.words - end);

		if (marker->kind == MARKER_NO_TRANSACTION)
			layout.no_transaction = true;
		else if (marker->kind == MARKER_ROLLBACK)
			add_rollback(&layout, &section, text, &candidate, end);
		else
		{
			add_section(&layout, &section, candidate.start);
			apply_marker(&layout, &section, marker->kind, options);
			section.span.start = candidate.words;
		}
		pfree(options);
	}
	add_section(&layout, &section, text->length);
	return layout;
}
