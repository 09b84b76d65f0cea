/*
 * lexer.h
 *		A lexer for SQL and PL/pgSQL that accepts any text.
 */
#ifndef IDEMKEY_LEXER_H
#define IDEMKEY_LEXER_H

#include "lint/source/characters.h"
#include "lint/source/text.h"

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_WORD, /* a keyword, an unquoted name or $1 */
	TOKEN_QUOTED_NAME,
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_SYMBOL,
	TOKEN_COMMENT,
	TOKEN_UNTERMINATED /* a quote or comment that runs to the end */
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	int start;
	int end;
	const char *chars; /* the text at "start" */
} Token;

/* To look ahead, copy the Lexer. */
typedef struct Lexer
{
	const char *data;
	int offset;
	int end;
} Lexer;

extern Token lexer_next_or_comment(Lexer *lexer);
extern Token lexer_next(Lexer *lexer);
extern Token lexer_peek(const Lexer *lexer);

/* "words" is a list in lower case, separated by single spaces. */
extern bool lexer_starts_with(Lexer lexer, const char *words);
extern bool lexer_starts_with_any(Lexer lexer, const char *const *phrases);
extern bool token_is_any(Token token, const char *words);

extern char *token_name(Token token);
extern int line_end(const char *data, int offset, int end);

static inline Lexer
lexer_over(const Text *text, Span span)
{
	return (Lexer){text->data, span.start, span.end};
}

static inline bool
token_is_name(Token token)
{
	return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME;
}

/* Is the token the first "length" bytes of "word", in any case? */
static inline bool
token_equals(Token token, const char *word, size_t length)
{
	return (size_t) (token.end - token.start) == length &&
		   (token.chars[0] | 0x20) == (word[0] | 0x20) &&
		   pg_strncasecmp(token.chars, word, length) == 0;
}

/* Is it this keyword or symbol? */
static inline bool
token_is(Token token, const char *word)
{
	return token_equals(token, word, strlen(word));
}

/* 1 for an opening parenthesis or bracket, and -1 for a closing one */
static inline int
token_nesting(Token token)
{
	if (token.kind != TOKEN_SYMBOL)
		return 0;
	return (*token.chars == '(' || *token.chars == '[') -
		   (*token.chars == ')' || *token.chars == ']');
}

#endif /* IDEMKEY_LEXER_H */
