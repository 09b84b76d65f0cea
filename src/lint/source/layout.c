/*
 * layout.c
 *		Dividing a file into the sections that its runner runs.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/source/layout.h"
#include "lint/source/markers.h"
#include "lint/source/split.h"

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

/* Do a marker's options include the one that turns the transaction off? */
static bool
turns_transaction_off(const Runner *runner, const char *options)
{
	return runner->transaction_option &&
		   option(options, runner->transaction_option);
}

/* Make *section describe the forward section that a marker begins. */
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
 * and move the scan past it.
 */
static void
add_rollback(Layout *layout, Section *section, const Text *text,
			 MarkerScan *scan, int start)
{
	Span *span = palloc(sizeof(Span));
	Lexer sql;

	*span = (Span){start, scan->offset};
	if (text->data[scan->start] == '/')
	{
		span->end = start;
		while (span->end < text->length - 1 &&
			   memcmp(text->data + span->end, "*/", 2) != 0)
			span->end++;
	}
	scan->offset = span->end;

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
	section->one_query =
		layout->runner->one_query || kind == MARKER_STATEMENT_BEGIN;
	if (kind != MARKER_IGNORE)
		section->is_whole_body = kind == MARKER_STATEMENT_BEGIN ||
								 option(options, "splitStatements:false") ||
								 option(options, "endDelimiter:");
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
		section->resumes = true;
		section->delimiter = plain_delimiter(option(options, "endDelimiter:"));
		section->skipped = option(options, "ignore:true") ||
						   !is_for_postgresql(option(options, "dbms:"));
	}
}

/* Append a copy of *section that stops at offset "end". */
static void
add_section(Layout *layout, const Section *section, int end)
{
	Section *copy = palloc(sizeof(Section));

	*copy = *section;
	copy->span.end = end;
	layout->sections = lappend(layout->sections, copy);
}

/*
 * Move the scan past the lines that Liquibase's ignoreLines leaves out: a
 * number of them, or with ":start" those up to the next such marker.
 */
static void
skip_ignored(MarkerScan *scan, const Runner *runner, const char *options)
{
	const char *value = options + strspn(options, ": \t");
	const Marker *marker;

	for (long lines = strtol(value, NULL, 10);
		 lines > 0 && scan->offset < scan->length; lines--)
	{
		if (scan->offset + 1 < scan->length &&
			memcmp(scan->data + scan->offset, "\r\n", 2) == 0)
			scan->offset++;
		scan->offset = line_end(scan->data, scan->offset + 1, scan->length);
	}
	if (pg_strncasecmp(value, "start", strlen("start")) != 0)
		return;
	do
		marker = marker_next(scan, runner);
	while (marker != NULL && marker->kind != MARKER_IGNORE);
	scan->offset = marker ? line_end(scan->data, scan->offset, scan->length)
						  : scan->length;
}

/*
 * Give a section of its own to each statement that the runner runs between two
 * transactions, as Supabase does with VACUUM.
 */
static void
set_statements_apart(Layout *layout, const Text *text)
{
	Section section = *(Section *) linitial(layout->sections);
	Splitter splitter = {lexer_over(text, section.span), true};
	Piece piece;

	Assert(list_length(layout->sections) == 1);
	layout->sections = NIL;
	while ((piece = split_next(&splitter)).kind != PIECE_END)
	{
		if (!lexer_starts_with_any(lexer_over(text, piece.span),
								   layout->runner->apart))
			continue;
		add_section(layout, &section, piece.lead);
		section = (Section){{piece.lead}, .begins = true};
		add_section(layout, &section, piece.stop);
		section.span.start = piece.stop;
	}
	add_section(layout, &section, text->length);
}

/* Divide a file into sections at its runner's markers. */
Layout
layout_read(const Runner *runner, const Text *text)
{
	Layout layout = {runner};
	Section section = {.one_query = runner->one_query};
	MarkerScan scan = {text->data, text->length};
	const Marker *marker;

	while ((marker = marker_next(&scan, runner)) != NULL)
	{
		int words_end = scan.offset;
		char *options;

		CHECK_FOR_INTERRUPTS();
		if (marker->kind == MARKER_HEADER)
			continue;
		if (marker->kind != MARKER_BREAKPOINT)
			scan.offset = line_end(text->data, words_end, text->length);
		options = pnstrdup(text->data + words_end, scan.offset - words_end);

		if (marker->kind == MARKER_NO_TRANSACTION)
			layout.no_transaction = true;
		else if (marker->kind == MARKER_BARE_SECTION)
			section.no_transaction = true;
		else if (marker->kind == MARKER_ROLLBACK)
			add_rollback(&layout, &section, text, &scan, words_end);
		else
		{
			add_section(&layout, &section, scan.start);
			section.marker = marker;
			apply_marker(&layout, &section, marker->kind, options);
			if (marker->kind == MARKER_IGNORE)
				skip_ignored(&scan, runner, options);
			section.span.start = scan.offset;
		}
		pfree(options);
	}
	add_section(&layout, &section, text->length);
	if (runner->apart != NULL)
		set_statements_apart(&layout, text);
	return layout;
}
