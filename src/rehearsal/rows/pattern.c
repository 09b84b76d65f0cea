/*
 * pattern.c
 *		Making up a string that matches a pattern.
 *
 * We know the common syntax of regular expressions: alternatives, groups,
 * brackets, escapes and quantifiers.  Constraints such as look-ahead are passed
 * over, so the result may fail to match.  The server has the last word.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "rehearsal/rows/pattern.h"

/* The characters that we try for a class, the most natural first */
static const char alphabet[] =
	"abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	" -_./:,;@#+*=!?$%&()[]{}<>|~^'\"\\\t\n";

#define MOST_CHOICES 10
#define MOST_REPEATS 3
#define LONGEST_MATCH 10000

typedef struct Matcher
{
	const char *next;
	int variant; /* what is left of it, after the choices so far */
	int repeats; /* for a quantifier that leaves it open */
	StringInfoData out;
} Matcher;

static void append_alternatives(Matcher *matcher);

static int
choose(Matcher *matcher, int count)
{
	int choice = matcher->variant % count;

	matcher->variant /= count;
	return choice;
}

/* Append a character of a class.  We ask the server which ones are in it. */
static void
append_member(Matcher *matcher, const char *end)
{
	text *class = cstring_to_text_with_len(matcher->next, end - matcher->next);
	char members[MOST_CHOICES];
	int count = 0;

	for (const char *c = alphabet; *c != '\0' && count < MOST_CHOICES; c++)
	{
		if (RE_compile_and_execute(class, unconstify(char *, c), 1,
								   REG_ADVANCED, C_COLLATION_OID, 0, NULL))
			members[count++] = *c;
	}
	if (count > 0)
		appendStringInfoChar(&matcher->out, members[choose(matcher, count)]);
	matcher->next = end;
}

static const char *
after_bracket(const char *p)
{
	p += p[1] == '^' ? 2 : 1;
	p += *p == ']';
	for (; *p != '\0' && *p != ']'; p++)
	{
		if (p[0] == '[' && p[1] == ':' && strstr(p, ":]") != NULL)
			p = strstr(p, ":]") + 1;
		else if (p[0] == '\\' && p[1] != '\0')
			p++;
	}
	return p + (*p == ']');
}

static void
append_group(Matcher *matcher)
{
	int start = matcher->out.len;
	bool is_constraint = matcher->next[1] == '?' && matcher->next[2] != ':';

	matcher->next += strncmp(matcher->next, "(?:", 3) == 0 ? 3 : 1;
	append_alternatives(matcher);
	matcher->next += *matcher->next == ')';
	if (is_constraint)
		matcher->out.len = start;
}

static void
append_atom(Matcher *matcher)
{
	const char *p = matcher->next;

	if (*p == '(')
		append_group(matcher);
	else if (*p == '[')
		append_member(matcher, after_bracket(p));
	else if (*p == '.')
		append_member(matcher, p + 1);
	else if (*p == '\\' && isalpha((unsigned char) p[1]) &&
			 !strchr("AZmMyY", p[1]))
		append_member(matcher, p + 2);
	else if (*p == '\\' && isalpha((unsigned char) p[1]))
		matcher->next += 2;
	else if (*p == '^' || *p == '$')
		matcher->next++;
	else
	{
		p += *p == '\\' && p[1] != '\0';
		appendBinaryStringInfo(&matcher->out, p, pg_mblen(p));
		matcher->next = p + pg_mblen(p);
	}
}

/* Read any quantifier, and return how many times to repeat its atom. */
static int
read_quantifier(Matcher *matcher)
{
	char *end = unconstify(char *, matcher->next);
	long least = 1;
	long most = 1;

	if (*end == '*' || *end == '+')
		most = matcher->repeats;
	else if (*end == '{' && isdigit((unsigned char) end[1]))
	{
		least = most = strtol(end + 1, &end, 10);
		if (*end == ',' && (most = strtol(end + 1, &end, 10)) == 0)
			most = matcher->repeats;
	}
	else if (*end != '?')
		return 1;

	end += *end != '\0';
	matcher->next = end + (*end == '?');
	return (int) Min(Max(least, Min(most, matcher->repeats)), LONGEST_MATCH);
}

static void
append_sequence(Matcher *matcher)
{
	while (*matcher->next != '\0' && strchr("|)", *matcher->next) == NULL)
	{
		const char *atom = matcher->next;
		int start = matcher->out.len;
		int repeats;
		const char *after;

		CHECK_FOR_INTERRUPTS();
		append_atom(matcher);
		repeats = read_quantifier(matcher);
		after = matcher->next;
		if (repeats == 0)
			matcher->out.len = start;
		while (--repeats > 0 && matcher->out.len < LONGEST_MATCH)
		{
			matcher->next = atom;
			append_atom(matcher);
		}
		matcher->next = after;
	}
}

/* Append each alternative in turn, until the variant says to keep one. */
static void
append_alternatives(Matcher *matcher)
{
	int start = matcher->out.len;
	int kept = -1;

	check_stack_depth();
	append_sequence(matcher);
	while (*matcher->next == '|')
	{
		if (kept < 0 && choose(matcher, 2) == 0)
			kept = matcher->out.len;
		if (kept < 0)
			matcher->out.len = start;
		matcher->next++;
		append_sequence(matcher);
	}
	if (kept >= 0)
		matcher->out.len = kept;
}

char *
match_for_regex(const char *pattern, int variant)
{
	Matcher matcher = {pattern, variant, MOST_REPEATS - variant % MOST_REPEATS};

	initStringInfo(&matcher.out);
	append_alternatives(&matcher);
	return pnstrdup(matcher.out.data, matcher.out.len);
}

char *
match_for_like(const char *pattern, int variant)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *p = pattern; *p != '\0'; p++)
	{
		if (*p == '%')
			appendStringInfo(&out, "x%d", variant + 1);
		else
			appendStringInfoChar(&out, *p == '\\' && p[1] != '\0' ? *++p : *p);
	}
	return out.data;
}
