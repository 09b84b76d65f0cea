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
	int caret;	/* screen columns before the place */
} Excerpt;

/*
 * Move a cursor, which may be zeroed, to a place.  It continues from its last
 * position if that is earlier in the same text.
 */
extern void cursor_move(TextPosition *cursor, const char *text, int line,
						int column);

extern Excerpt excerpt_at(const TextPosition *cursor);

#endif /* IDEMKEY_CLI_EXCERPT_H */
