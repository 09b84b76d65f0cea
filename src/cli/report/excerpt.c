/*
 * excerpt.c
 *		Finding a place in a file's text, and quoting the line around it.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "cli/base/escape.h"
#include "cli/report/excerpt.h"

/* In characters */
#define MAX_SHOWN 160
#define MAX_BEFORE 100
#define BEFORE_IF_CLIPPED 40

#define TAB_WIDTH 4
#define ELLIPSIS "..."

static bool
ends_line(char c)
{
	return c == '\0' || c == '\n' || c == '\r';
}

/*
 * Move to the next line, or return false if there is none.  A line ends with
 * LF, CRLF or CR, as it does for the server.
 */
static bool
next_line(TextPosition *cursor)
{
	const char *end = cursor->position + strcspn(cursor->position, "\r\n");

	if (*end == '\0')
		return false;
	end += end[0] == '\r' && end[1] == '\n' ? 2 : 1;
	*cursor = (TextPosition){cursor->text, end, end, cursor->line + 1, 1};
	return true;
}

void
cursor_move(TextPosition *cursor, const char *text, int line, int column)
{
	if (cursor->text != text || line < cursor->line ||
		(line == cursor->line && column < cursor->column))
		*cursor = (TextPosition){text, text, text, 1, 1};

	while (cursor->line < line && next_line(cursor))
		continue;
	for (; cursor->column < column && !ends_line(*cursor->position);
		 cursor->column++)
		cursor->position +=
			pg_utf_mblen((const unsigned char *) cursor->position);
}

/* Return the position "count" UTF-8 characters earlier. */
static const char *
step_back(const char *position, int count)
{
	while (count > 0)
		count -= (*--position & 0xC0) != 0x80;
	return position;
}

/*
 * Append a character and return its width.  Tabs become spaces, since we do not
 * know the terminal's tab stops.
 */
static int
append_character(StringInfo out, const char **text, int width)
{
	int spaces = TAB_WIDTH - width % TAB_WIDTH;

	if (**text != '\t')
		return append_visible(out, text);
	appendStringInfoSpaces(out, spaces);
	++*text;
	return spaces;
}

/* Quote the cursor's line, clipped around the cursor if the line is long. */
Excerpt
excerpt_at(const TextPosition *cursor)
{
	const char *next = cursor->line_start;
	StringInfoData out;
	int width;
	int caret;

	initStringInfo(&out);
	if (cursor->column > MAX_BEFORE)
	{
		next = step_back(cursor->position, BEFORE_IF_CLIPPED);
		appendStringInfoString(&out, ELLIPSIS);
	}

	caret = width = out.len;
	for (int count = 0; count < MAX_SHOWN && !ends_line(*next); count++)
	{
		width += append_character(&out, &next, width);
		if (next == cursor->position)
			caret = width;
	}
	if (!ends_line(*next))
		appendStringInfoString(&out, ELLIPSIS);
	return (Excerpt){out.data, caret};
}
