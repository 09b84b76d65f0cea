/*
 * values.c
 *		Keeping the parse tree of a very long statement small.
 *
 * A tree takes dozens of times the memory of its text, and what makes a
 * statement huge is nearly always rows of data.  We check the syntax of those
 * rows in batches, and then overwrite each batch but the first with spaces, so
 * that no location moves.  A batch with an error is kept, so that parsing the
 * whole statement reports it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "lint/source/lexer.h"
#include "lint/source/parse.h"
#include "lint/source/values.h"

#define BATCH_BYTES (64 * 1024)
#define MAX_TOKENS (2 * 1000 * 1000)

/* Skip a parenthesized row, if a whole one is next. */
static bool
skip_row(Lexer *lexer)
{
	Token token = lexer_next(lexer);
	int depth = 1;

	if (!token_is(token, "("))
		return false;
	while (depth > 0 && (token = lexer_next(lexer)).kind != TOKEN_END)
		depth += token_nesting(token);
	return depth == 0;
}

/* Skip a batch of rows, each with its comma before it. */
static Span
skip_batch(Lexer *lexer)
{
	Span batch = {lexer->offset, lexer->offset};

	while (batch.end - batch.start < BATCH_BYTES &&
		   token_is(lexer_next(lexer), ",") && skip_row(lexer))
		batch.end = lexer->offset;
	lexer->offset = batch.end;
	return batch;
}

/* Is a batch of rows valid syntax? */
static bool
batch_parses(const char *string, Span batch)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	const char *rows = psprintf("VALUES (0)%.*s", batch.end - batch.start,
								string + batch.start);
	bool parses = parse_string(rows, RAW_PARSE_DEFAULT).kind != SOURCE_ERROR;

	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	return parses;
}

/* Does the span have more than MAX_TOKENS tokens? */
static bool
has_too_many_tokens(const char *string, Span span)
{
	Lexer lexer = {string, span.start, span.end};

	if (span.end - span.start <= MAX_TOKENS)
		return false;
	for (int count = 0; count <= MAX_TOKENS; count++)
		if (lexer_next(&lexer).kind == TOKEN_END)
			return false;
	return true;
}

/*
 * Blank out the later batches of the VALUES list that the lexer is at.  Returns
 * false on meeting a batch that is invalid or too large.
 */
static bool
shorten_list(char *string, Lexer *lexer)
{
	Span batch;

	if (!skip_row(lexer))
		return true;
	skip_batch(lexer);
	while (batch = skip_batch(lexer), batch.end > batch.start)
	{
		if (has_too_many_tokens(string, batch) || !batch_parses(string, batch))
			return false;
		memset(string + batch.start, ' ', batch.end - batch.start);
	}
	return true;
}

const char *
values_shorten(const Text *text)
{
	char *string;
	Lexer lexer;
	Token token;

	if (text->length <= BATCH_BYTES)
		return text->data;

	string = pnstrdup(text->data, text->length);
	lexer = (Lexer){string, 0, text->length};
	while ((token = lexer_next(&lexer)).kind != TOKEN_END)
		if (token_is(token, "values") && !shorten_list(string, &lexer))
			break;

	/* Count only as far as we got, since the parser stops at an error. */
	return has_too_many_tokens(string, (Span){0, lexer.offset}) ? NULL : string;
}
