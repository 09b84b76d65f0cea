/*
 * escape.h
 *		Keeping users' text as text, on a terminal and in JSON.
 */
#ifndef IDEMKEY_CLI_ESCAPE_H
#define IDEMKEY_CLI_ESCAPE_H

#include "lib/stringinfo.h"

/*
 * Appends the character at *text in a form that is safe to print, and steps
 * over it.  Returns how many columns it takes.
 */
extern int append_visible(StringInfo out, const char **text);

/* These return a new string: on one line, or with its lines and tabs kept. */
extern char *visible(const char *text);
extern char *visible_lines(const char *text);

/* A new string, with each byte that is not UTF-8 spelled out */
extern char *valid_utf8(const char *text);

/* A JSON string, or null.  The text must be UTF-8. */
extern void append_json(StringInfo out, const char *text);
extern void print_json(const char *text);

#endif /* IDEMKEY_CLI_ESCAPE_H */
