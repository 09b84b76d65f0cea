/*
 * strings.c
 *		Building the strings of messages and fixes.
 */
#include "postgres.h"

#include "lint/report/strings.h"

/* appendStringInfo() for a va_list */
void
append_formatted(StringInfo text, const char *format, va_list arguments)
{
	for (;;)
	{
		va_list copy;
		int needed;

		va_copy(copy, arguments);
		needed = appendStringInfoVA(text, format, copy);
		va_end(copy);
		if (needed == 0)
			return;
		enlargeStringInfo(text, needed);
	}
}

const char *
join_strings(const List *strings, const char *separator)
{
	StringInfo text = makeStringInfo();
	ListCell *cell;

	foreach (cell, strings)
		appendStringInfo(text, "%s%s", text->len > 0 ? separator : "",
						 (const char *) lfirst(cell));
	return text->data;
}
