/*
 * excerpt.h
 *		Finding a place in a file's text, and quoting the line around it.
 */
#ifndef IDEMKEY_CLI_EXCERPT_H
#define IDEMKEY_CLI_EXCERPT_H

typedef struct TextPosition
{
	const char *text;
	const char *line_start;
	const char *position;
	int line;
	int column;
} TextPosition;

typedef struct Excerpt
{
	char *text; /* safe to print, and clipped; the caller frees it */
	int caret;	/* how many columns of the screen come before the place */
} Excerpt;

/* A zeroed cursor will do.  Moving forward costs only the distance. */
extern void cursor_move(TextPosition *cursor, const char *text, int line,
						int column);

extern Excerpt excerpt_at(const TextPosition *cursor);

#endif /* IDEMKEY_CLI_EXCERPT_H */
