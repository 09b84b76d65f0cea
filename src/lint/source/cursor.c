/*
 * cursor.c
 *		A position among tokens, for parsing by recursive descent.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "lint/source/cursor.h"

#define MAX_QUOTED 40

/* Return a Cursor at the first token of a text. */
Cursor
cursor_over(const Text *text)
{
	Cursor cursor = {text, lexer_over(text, text_span(text))};

	cursor.token = lexer_next(&cursor.lexer);
	return cursor;
}

/* Move to the next token, and return the one that was current. */
Token
cursor_advance(Cursor *cursor)
{
	Token token = cursor->token;

	if (token.kind == TOKEN_UNTERMINATED)
		cursor_unexpected(cursor);
	else if (token.kind != TOKEN_END)
	{
		cursor->previous = token;
		cursor->token = lexer_next(&cursor->lexer);
	}
	return token;
}

/* Record an error, unless there is one already, and move to the end. */
void
cursor_fail(Cursor *cursor, int offset, const char *message)
{
	if (!cursor->error.message)
		cursor->error = (Parsed){SOURCE_ERROR, NULL, message, offset};
	cursor->lexer.offset = cursor->lexer.end;
	cursor->token = lexer_next(&cursor->lexer);
}

/* Fail at the current token, with the message that the server would give. */
void
cursor_unexpected(Cursor *cursor)
{
	Token token = cursor->token;
	int length =
		line_end(cursor->lexer.data, token.start, token.end) - token.start;

	if (token.kind == TOKEN_END)
		cursor_fail(cursor, token.start, "syntax error at end of input");
	else if (text_is_dummy(cursor->text, token.start))
	{
		cursor_fail(cursor, token.start, HIDDEN_BY_PLACEHOLDER);
		cursor->error.kind = SOURCE_OPAQUE;
	}
	else
		cursor_fail(cursor, token.start,
					psprintf("%s at or near \"%.*s\"",
							 token.kind != TOKEN_UNTERMINATED ? "syntax error"
							 : *token.chars == '/' ? "unterminated /* comment"
												   : "unterminated quote",
							 pg_mbcliplen(token.chars, length, MAX_QUOTED),
							 token.chars));
}

bool
cursor_accept(Cursor *cursor, const char *words)
{
	if (!token_is_any(cursor->token, words))
		return false;
	cursor_advance(cursor);
	return true;
}

void
cursor_expect(Cursor *cursor, const char *words)
{
	if (!cursor_accept(cursor, words))
		cursor_unexpected(cursor);
}

/* Consume an identifier and return its name.  Any other token is an error. */
char *
cursor_take_name(Cursor *cursor)
{
	if (!token_is_name(cursor->token))
		cursor_unexpected(cursor);
	return token_name(cursor_advance(cursor));
}

/* Consume a string literal.  Otherwise fail, and return a zeroed token. */
Token
cursor_take_string(Cursor *cursor)
{
	if (cursor->token.kind == TOKEN_STRING)
		return cursor_advance(cursor);
	cursor_unexpected(cursor);
	return (Token){0};
}

/* Consume a name, with any fields and subscripts. */
Span
cursor_take_variable(Cursor *cursor)
{
	int start = cursor->token.start;

	do
	{
		cursor_take_name(cursor);
		while (cursor_accept(cursor, "["))
		{
			cursor_take_until(cursor, "");
			cursor_expect(cursor, "]");
		}
	} while (cursor_accept(cursor, "."));
	return (Span){start, cursor->previous.end};
}

/*
 * Consume at least one token.  Stop before a semicolon, an unmatched closing
 * parenthesis, or one of the words in "stops" outside parentheses.
 */
Span
cursor_take_until(Cursor *cursor, const char *stops)
{
	int start = cursor->token.start;
	int depth = 0;

	while (cursor_has_more(cursor) && !token_is(cursor->token, ";"))
	{
		if (depth == 0 && (token_nesting(cursor->token) < 0 ||
						   (token_is_any(cursor->token, stops) &&
							!token_is(cursor->previous, "."))))
			break;
		depth += token_nesting(cursor_advance(cursor));
	}
	if (cursor->token.start == start)
		cursor_unexpected(cursor);
	return (Span){start, cursor->previous.end};
}
