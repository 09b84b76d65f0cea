/*
 * characters.h
 *		Classes of characters, as PostgreSQL's lexer has them in any locale.
 */
#ifndef IDEMKEY_CHARACTERS_H
#define IDEMKEY_CHARACTERS_H

static inline bool
is_newline(char c)
{
	return c == '\n' || c == '\r';
}

static inline bool
is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool
is_name_start(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
		   IS_HIGHBIT_SET(c);
}

static inline bool
is_name_char(char c)
{
	return is_name_start(c) || is_digit(c);
}

#endif /* IDEMKEY_CHARACTERS_H */
