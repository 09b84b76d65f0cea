/*
 * cursor.h
 *		A position among tokens, for parsing by recursive descent.
 */
#ifndef IDEMKEY_CURSOR_H
#define IDEMKEY_CURSOR_H

#include "lint/source/lexer.h"
#include "lint/source/parse.h"

/* To look ahead, copy the Cursor.  After an error it stays at the end. */
typedef struct Cursor
{
	const Text *text;
	Lexer lexer;
	Token previous;
	Token token;
	Parsed error;
} Cursor;

extern Cursor cursor_over(const Text *text);
extern Token cursor_advance(Cursor *cursor);

extern void cursor_fail(Cursor *cursor, int offset, const char *message);
extern void cursor_unexpected(Cursor *cursor);

/* These two consume any one of "words", a list separated by spaces. */
extern bool cursor_accept(Cursor *cursor, const char *words);
extern void cursor_expect(Cursor *cursor, const char *words);

extern char *cursor_take_name(Cursor *cursor);
extern Token cursor_take_string(Cursor *cursor);
extern Span cursor_take_variable(Cursor *cursor);
extern Span cursor_take_until(Cursor *cursor, const char *stops);

static inline bool
cursor_has_more(const Cursor *cursor)
{
	return cursor->token.kind != TOKEN_END;
}

#endif /* IDEMKEY_CURSOR_H */
