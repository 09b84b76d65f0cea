/*
 * words.c
 *		Looking for words in text that is not SQL.
 */
#include "postgres_fe.h"

#include <ctype.h>
#include <regex.h>

#include "lib/stringinfo.h"

#include "cli/base/array.h"
#include "cli/base/message.h"
#include "cli/base/words.h"

#define MOST_GROUPS 10

typedef struct Pattern
{
	const char *text;
	regex_t compiled;
} Pattern;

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

/* Compile a pattern, unless that has been done. */
static const regex_t *
compile(const char *text)
{
	static Array patterns;
	Pattern *pattern;

	for (int i = 0; i < patterns.count; i++)
		if (((Pattern *) patterns.items[i])->text == text)
			return &((Pattern *) patterns.items[i])->compiled;
	pattern = pg_malloc(sizeof(Pattern));
	pattern->text = text;
	if (regcomp(&pattern->compiled, text, REG_EXTENDED) != 0 ||
		pattern->compiled.re_nsub >= MOST_GROUPS)
		fail("could not compile the pattern \"%s\"", text);
	array_append(&patterns, pattern);
	return &pattern->compiled;
}

char *
text_match_next(const char **text, const char *pattern)
{
	const regex_t *compiled = compile(pattern);
	const char *start = *text;
	regmatch_t groups[MOST_GROUPS];
	const regmatch_t *last = &groups[compiled->re_nsub];

	if (regexec(compiled, start, MOST_GROUPS, groups, 0) != 0)
		return NULL;
	*text += groups[0].rm_eo;
	return pnstrdup(start + Max(last->rm_so, 0), last->rm_eo - last->rm_so);
}

char *
text_match(const char *text, const char *pattern)
{
	return text_match_next(&text, pattern);
}
