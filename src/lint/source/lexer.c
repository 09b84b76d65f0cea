/*
 * lexer.c
 *		A lexer for SQL and PL/pgSQL that accepts any text.
 *
 * The server's lexer raises an error at the first invalid token, and discards
 * comments.  This one does neither.  It agrees with the server on where quotes
 * and comments end, and leaves it to the server's parser to find errors.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/scansup.h"

#include "lint/source/lexer.h"

/* The offset of the next line break, or else the end */
int
line_end(const char *data, int offset, int end)
{
	while (offset < end && !is_newline(data[offset]))
		offset++;
	return offset;
}

/* Return the byte at this distance from the offset, or NUL past the end. */
static inline char
ahead(const Lexer *lexer, int distance)
{
	int offset = lexer->offset + distance;

	return offset < lexer->end ? lexer->data[offset] : '\0';
}

/* Consume the rest of the text, for a quote or comment that is never closed. */
static TokenKind
unterminated(Lexer *lexer)
{
	lexer->offset = lexer->end;
	return TOKEN_UNTERMINATED;
}

/* Scan a block comment, which may have others nested in it. */
static TokenKind
scan_block_comment(Lexer *lexer)
{
	int depth = 0;

	while (lexer->offset < lexer->end)
	{
		int change = (ahead(lexer, 0) == '/' && ahead(lexer, 1) == '*') -
					 (ahead(lexer, 0) == '*' && ahead(lexer, 1) == '/');

		lexer->offset += change != 0 ? 2 : 1;
		depth += change;
		if (depth == 0)
			return TOKEN_COMMENT;
	}
	return unterminated(lexer);
}

/*
 * Continue a string if another follows after white space with a line break.
 * SQL joins those into one literal.
 */
static bool
continue_string(Lexer *lexer)
{
	bool broken = false;
	int distance = 0;

	while (is_blank(ahead(lexer, distance)) ||
		   is_newline(ahead(lexer, distance)))
		broken |= is_newline(ahead(lexer, distance++));
	if (!broken || ahead(lexer, distance) != '\'')
		return false;
	lexer->offset += distance + 1;
	return true;
}

/*
 * Scan a string or a quoted name.  "prefix" is the length of any E or U& before
 * the quote, and "escapes" says whether a backslash escapes the next byte.
 */
static TokenKind
scan_quoted(Lexer *lexer, int prefix, bool escapes)
{
	char quote = ahead(lexer, prefix);

	lexer->offset += prefix + 1;
	while (lexer->offset < lexer->end)
	{
		char c = lexer->data[lexer->offset++];

		if ((c == '\\' && escapes) || (c == quote && ahead(lexer, 0) == quote))
			lexer->offset++;
		else if (c == quote && quote == '"')
			return TOKEN_QUOTED_NAME;
		else if (c == quote && !continue_string(lexer))
			return TOKEN_STRING;
	}
	return unterminated(lexer);
}

/* Scan a dollar-quoted string, or a word such as $1. */
static TokenKind
scan_dollar(Lexer *lexer)
{
	const char *tag = lexer->data + lexer->offset;
	const char *end = lexer->data + lexer->end;
	int length = 1;

	while (is_name_char(ahead(lexer, length)))
		length++;
	if (is_digit(ahead(lexer, 1)) || ahead(lexer, length) != '$')
	{
		lexer->offset += length;
		return TOKEN_WORD;
	}

	length++;
	for (const char *p = tag + length; (p = memchr(p, '$', end - p)); p++)
		if (end - p >= length && memcmp(p, tag, length) == 0)
		{
			lexer->offset = p + length - lexer->data;
			return TOKEN_STRING;
		}
	return unterminated(lexer);
}

/* Scan a keyword or a name, or a quoted token that has the prefix E or U&. */
static TokenKind
scan_word(Lexer *lexer)
{
	char first = ahead(lexer, 0) | 0x20;

	if (first == 'e' && ahead(lexer, 1) == '\'')
		return scan_quoted(lexer, 1, true);
	if (first == 'u' && ahead(lexer, 1) == '&' &&
		(ahead(lexer, 2) == '\'' || ahead(lexer, 2) == '"'))
		return scan_quoted(lexer, 2, false);

	while (is_name_char(ahead(lexer, 0)) || ahead(lexer, 0) == '$')
		lexer->offset++;
	return TOKEN_WORD;
}

static TokenKind
scan_number(Lexer *lexer)
{
	while (is_digit(ahead(lexer, 0)) ||
		   (ahead(lexer, 0) == '.' && ahead(lexer, 1) != '.'))
		lexer->offset++;
	return TOKEN_NUMBER;
}

/*
 * Scan a comment or a symbol.  Symbols are one character each, except for the
 * few two-character operators that our callers look for.
 */
static TokenKind
scan_symbol(Lexer *lexer)
{
	char first = ahead(lexer, 0);
	char second = ahead(lexer, 1);

	if (first == '-' && second == '-')
	{
		lexer->offset = line_end(lexer->data, lexer->offset, lexer->end);
		return TOKEN_COMMENT;
	}
	if (first == '/' && second == '*')
		return scan_block_comment(lexer);

	lexer->offset++;
	if ((first == second && strchr(":.<>|", first)) ||
		(first == ':' && second == '='))
		lexer->offset++;
	return TOKEN_SYMBOL;
}

/* Consume and return the next token, which may be a comment. */
Token
lexer_next_or_comment(Lexer *lexer)
{
	Token token;
	char c;

	CHECK_FOR_INTERRUPTS();
	while (is_blank(c = ahead(lexer, 0)) || is_newline(c))
		lexer->offset++;
	token.start = lexer->offset;
	token.chars = lexer->data + token.start;

	if (lexer->offset >= lexer->end)
		token.kind = TOKEN_END;
	else if (is_name_start(c))
		token.kind = scan_word(lexer);
	else if (is_digit(c))
		token.kind = scan_number(lexer);
	else if (c == '\'' || c == '"')
		token.kind = scan_quoted(lexer, 0, false);
	else if (c == '$')
		token.kind = scan_dollar(lexer);
	else
		token.kind = scan_symbol(lexer);
	token.end = lexer->offset;
	return token;
}

/* Consume and return the next token that is not a comment. */
Token
lexer_next(Lexer *lexer)
{
	Token token;

	do
		token = lexer_next_or_comment(lexer);
	while (token.kind == TOKEN_COMMENT);
	return token;
}

/* Return what lexer_next() would, without consuming it. */
Token
lexer_peek(const Lexer *lexer)
{
	Lexer copy = *lexer;

	return lexer_next(&copy);
}

bool
lexer_starts_with(Lexer lexer, const char *words)
{
	while (*words)
	{
		size_t length = strcspn(words, " ");

		if (!token_equals(lexer_next(&lexer), words, length))
			return false;
		words += length + (words[length] == ' ');
	}
	return true;
}

/* Is the token one of these words, which are separated by spaces? */
bool
token_is_any(Token token, const char *words)
{
	while (*words)
	{
		size_t length = strcspn(words, " ");

		if (token_equals(token, words, length))
			return true;
		words += length + (words[length] == ' ');
	}
	return false;
}

/* Return the identifier that a word or a quoted name spells, not truncated. */
char *
token_name(Token token)
{
	const char *end = token.chars + (token.end - token.start) - 1;
	StringInfoData name;

	if (token.kind != TOKEN_QUOTED_NAME)
		return downcase_identifier(token.chars, token.end - token.start, false,
								   false);

	initStringInfo(&name);
	for (const char *p = token.chars + (*token.chars == '"' ? 1 : 3); p < end;
		 p += *p == '"' ? 2 : 1)
		appendStringInfoChar(&name, *p);
	return name.data;
}

/*
 * Does the text start with any of the phrases?  The list is NULL, or ends with
 * NULL.
 */
bool
lexer_starts_with_any(Lexer lexer, const char *const *phrases)
{
	for (; phrases && *phrases; phrases++)
		if (lexer_starts_with(lexer, *phrases))
			return true;
	return false;
}
