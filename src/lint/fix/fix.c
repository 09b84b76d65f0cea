/*
 * fix.c
 *		Writing the SQL that a finding proposes.
 */
#include "postgres.h"

#include "lint/fix/fix.h"
#include "lint/report/strings.h"

Fix
fix_begin(void)
{
	Fix fix = {.deploys = 0};

	initStringInfo(&fix.text);
	return fix;
}

static void
begin_line(Fix *fix)
{
	if (fix->text.len > 0 && fix->text.data[fix->text.len - 1] != '\n')
		appendStringInfoChar(&fix->text, '\n');
}

/*
 * Replace line breaks from "start" on.  A quoted name can contain one, which
 * would end a "--" comment.
 */
static void
join_lines(Fix *fix, int start)
{
	for (char *p = fix->text.data + start; (p = strpbrk(p, "\r\n")) != NULL;)
		*p = ' ';
}

/* Begin the next deploy. */
void
fix_deploy(Fix *fix, const char *title, ...)
{
	va_list arguments;
	int start;

	if (fix->text.len > 0)
	{
		begin_line(fix);
		appendStringInfoChar(&fix->text, '\n');
	}
	start = fix->text.len;
	appendStringInfo(&fix->text, "-- deploy %d: ", ++fix->deploys);
	va_start(arguments, title);
	append_formatted(&fix->text, title, arguments);
	va_end(arguments);
	join_lines(fix, start);
}

/* Add one line of comment.  The format leaves out the "--". */
void
fix_comment(Fix *fix, const char *format, ...)
{
	va_list arguments;
	int start;

	begin_line(fix);
	start = fix->text.len;
	appendStringInfoString(&fix->text, "-- ");
	va_start(arguments, format);
	append_formatted(&fix->text, format, arguments);
	va_end(arguments);
	join_lines(fix, start);
}

/* Add SQL on a line of its own.  The format includes any semicolon. */
void
fix_sql(Fix *fix, const char *format, ...)
{
	va_list arguments;

	begin_line(fix);
	va_start(arguments, format);
	append_formatted(&fix->text, format, arguments);
	va_end(arguments);
}

/*
 * Add the no-transaction directive.  Only the linter reads that, so also say
 * how to tell the file's runner.
 */
void
fix_no_transaction(Fix *fix, const Script *script)
{
	if (script->runner->no_transaction != NULL)
		fix_comment(fix, "For %s, turn the transaction off with: %s",
					script->runner->name, script->runner->no_transaction);
	fix_comment(fix, "idemkey: no-transaction");
}

/* Choose a dollar quote that does not occur in the body. */
const char *
dollar_quote(const char *body, const char *tag)
{
	const char *quote = "$$";

	for (int i = 1; strstr(body, quote) != NULL; i++)
		quote = psprintf("$%s%d$", tag, i);
	return quote;
}
