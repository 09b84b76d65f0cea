/*
 * placeholders.c
 *		Standing in for a placeholder that was given no value.
 *
 * Any name will do for a schema or a role, so long as it is the same in every
 * file.  For other placeholders we cannot guess, and the statement fails.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/placeholders.h"

#define NAME_PREFIX "stand_in_"

bool
placeholder_has_value(const Flags *options, const char *name)
{
	const Json *values = json_get(options->json, "var");

	values = values ? values : json_get(options->json, "vars");
	for (int i = 0; values != NULL && i < values->children.count; i++)
	{
		const Json *value = values->children.items[i];

		if (value->kind == JSON_STRING && pg_strcasecmp(value->text, name) == 0)
			return true;
	}
	return begins_with(name, NAME_PREFIX);
}

/* Return the first placeholder in some SQL, as it is written, or NULL. */
static char *
first_placeholder(const char *text)
{
	for (const char *p = text; p != NULL && (p = strpbrk(p, "${")) != NULL; p++)
	{
		const char *close = *p == '$' ? "}" : "}}";
		const char *end = p[1] == '{' ? strstr(p, close) : NULL;

		if (end != NULL)
			return pnstrdup(p, end + strlen(close) - p);
	}
	return NULL;
}

static char *
without_spaces(const char *text)
{
	char *copy = pg_strdup(text);
	char *end = copy;

	for (; *text != '\0'; text++)
	{
		if (*text != ' ')
			*end++ = *text;
	}
	*end = '\0';
	return copy;
}

static void
replace_in(SentStatement *statement, const char *placeholder, const char *name)
{
	const char *rest = statement->text;
	const char *found;
	StringInfoData text;

	if (first_placeholder(rest) == NULL)
		return;
	initStringInfo(&text);
	while ((found = first_placeholder(rest)) != NULL)
	{
		int before = strstr(rest, found) - rest;

		appendStringInfo(
			&text, "%.*s%s", before, rest,
			strcmp(without_spaces(found), without_spaces(placeholder)) == 0
				? name
				: found);
		rest += before + strlen(found);
	}
	appendStringInfoString(&text, rest);
	statement->text = text.data;
}

bool
placeholder_is_at_fault(const ScriptRun *run)
{
	return error_is(run->error, SYNTAX_ERROR) &&
		   first_placeholder(run_failed_statement(run)->text) != NULL;
}

/*
 * Does a file use a placeholder as a schema, or as a role in GRANT or OWNER TO?
 */
static bool
names_schema_or_role(const char *text, const char *placeholder)
{
	return strstr(text, psprintf("%s.", placeholder)) != NULL ||
		   (text_mentions(text, psprintf("to %s", placeholder)) &&
			(text_mentions(text, "grant") || text_mentions(text, "owner")));
}

bool
placeholders_stand_in(const ScriptRun *run, const Array *scripts)
{
	static int count;
	const char *placeholder =
		first_placeholder(run_failed_statement(run)->text);
	const char *name;

	if (!placeholder_is_at_fault(run) ||
		!names_schema_or_role(run->script->file->text, placeholder))
		return false;

	name = psprintf(NAME_PREFIX "%d", ++count);
	warn("%s has no value, so \"%s\" stands in for it; --var can give one",
		 placeholder, name);
	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int index = 0; index < script->count; index++)
			replace_in(&script->statements[index], placeholder, name);
	}
	return strstr(run_failed_statement(run)->text, placeholder) == NULL;
}
