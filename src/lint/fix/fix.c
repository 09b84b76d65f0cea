/*
 * fix.c
 *		Writing the SQL that a finding proposes.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/fix/fix.h"
#include "lint/report/strings.h"

/* Return an empty Fix. */
Fix
fix_begin(void)
{
	Fix fix = {.deploys = 0};

	initStringInfo(&fix.text);
	return fix;
}

/* End the fix's last line, if that is unfinished. */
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
	appendStringInfo(&fix->text, FIX_DEPLOY "%d: ", ++fix->deploys);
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

/* Say that the current deploy must run outside a transaction. */
void
fix_no_transaction(Fix *fix)
{
	fix_sql(fix, FIX_NO_TRANSACTION);
}

/*
 * Add what goes before CREATE INDEX CONCURRENTLY, so that a second run gets rid
 * of the invalid index that a failed build leaves.  Returns the words that go
 * before the index's name.
 *
 * With IF NOT EXISTS a valid index may be there, and must stay.  A runner that
 * needs a file for each statement would repeat only the build, so there a
 * comment tells the user to drop the index.
 */
const char *
fix_prepare_build(Fix *fix, const Script *script, const char *index,
				  bool if_not_exists)
{
	const char *body;

	if (runner_may_send_whole(script->runner))
		fix_comment(
			fix,
			"If this fails, run DROP INDEX CONCURRENTLY %s before the next try.",
			index);
	else if (!if_not_exists)
		fix_sql(fix, "DROP INDEX CONCURRENTLY IF EXISTS %s;", index);
	else
	{
		body = psprintf(
			"BEGIN\n"
			"    IF EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(%s) AND NOT indisvalid) THEN\n"
			"        DROP INDEX %s;\n"
			"    END IF;\n"
			"END",
			quote_literal_cstr(index), index);
		fix_sql(fix, "DO %s\n%s %s;", dollar_quote(body, "drop"), body,
				dollar_quote(body, "drop"));
		return "CONCURRENTLY IF NOT EXISTS";
	}
	return "CONCURRENTLY";
}

/*
 * Turn a fix into comments, for when its SQL alone would not do what the
 * statement does.  No line of the result is a directive or begins a deploy.
 */
const char *
fix_as_advice(const char *preface, const char *fix)
{
	Fix advice = fix_begin();
	char *rest;

	fix_comment(&advice, "%s", preface);
	for (char *line = strtok_r(pstrdup(fix), "\n", &rest); line != NULL;
		 line = strtok_r(NULL, "\n", &rest))
	{
		if (strcmp(line, FIX_NO_TRANSACTION) == 0)
			fix_comment(&advice, "Outside a transaction:");
		else if (strncmp(line, FIX_DEPLOY, strlen(FIX_DEPLOY)) == 0)
			fix_comment(&advice, "Step %s", line + strlen(FIX_DEPLOY));
		else if (strncmp(line, "-- ", 3) != 0)
			fix_comment(&advice, "|   %s", line);
		else if (strstr(line, "idemkey:") == NULL)
			fix_comment(&advice, "%s", line + 3);
	}
	return advice.text.data;
}

/* Show lines in comments, so that no runner takes them for markers. */
const char *
fix_as_quotation(const char *preface, const char *lines)
{
	Fix quotation = fix_begin();
	char *rest;

	fix_comment(&quotation, "%s", preface);
	for (char *line = strtok_r(pstrdup(lines), "\n", &rest); line != NULL;
		 line = strtok_r(NULL, "\n", &rest))
		fix_comment(&quotation, "|   %s", line);
	return quotation.text.data;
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

/*
 * Return "deploy" or "migration": whichever gets a transaction of its own under
 * the script's runner.  Messages put the word after "a later".
 */
const char *
later_transaction(const Script *script)
{
	return script->runner->shares_transaction ? "deploy" : "migration";
}
