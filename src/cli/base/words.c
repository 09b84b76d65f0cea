/*
 * words.c
 *		Looking for words in text that is not SQL.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "lib/stringinfo.h"

#include "cli/base/words.h"

bool
begins_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

bool
is_listed(const char *name, const char *list)
{
	return strstr(psprintf(" %s ", list), psprintf(" %s ", name)) != NULL;
}

static bool
is_name_character(char c)
{
	return IS_HIGHBIT_SET(c) || isalnum((unsigned char) c) || c == '_';
}

bool
text_mentions(const char *text, const char *word)
{
	size_t length = strlen(word);

	for (const char *p = text; p != NULL && length > 0 && *p != '\0'; p++)
	{
		if ((p == text || !is_name_character(p[-1])) &&
			pg_strncasecmp(p, word, length) == 0 &&
			!is_name_character(p[length]))
			return true;
	}
	return false;
}

char *
text_replace(const char *text, const char *old, const char *replacement)
{
	StringInfoData result;

	initStringInfo(&result);
	for (const char *found; (found = strstr(text, old)) != NULL;
		 text = found + strlen(old))
		appendStringInfo(&result, "%.*s%s", (int) (found - text), text,
						 replacement);
	appendStringInfoString(&result, text);
	return result.data;
}
