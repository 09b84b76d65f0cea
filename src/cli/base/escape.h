/*
 * escape.h
 *		Escaping users' text for a terminal, for JSON and for SQL.
 */
#ifndef IDEMKEY_CLI_ESCAPE_H
#define IDEMKEY_CLI_ESCAPE_H

#include "lib/stringinfo.h"

/*
 * Append the character at *text in a form that is safe to print, and advance
 * *text.  Returns the number of screen columns appended.
 */
extern int append_visible(StringInfo out, const char **text);

/*
 * Return a copy that is safe to print.  visible_lines() keeps newlines and
 * tabs.
 */
extern char *visible(const char *text);
extern char *visible_lines(const char *text);

/* Return a copy in which each byte that is not UTF-8 is written as \xNN. */
extern char *valid_utf8(const char *text);

/* Quote a name, or a string, for SQL. */
extern char *quoted_name(const char *name);
extern char *quoted_literal(const char *text);

/* Write UTF-8 text as a JSON string, or NULL as null. */
extern void append_json(StringInfo out, const char *text);
extern void print_json(const char *text);

#endif /* IDEMKEY_CLI_ESCAPE_H */
