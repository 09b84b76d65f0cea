/*
 * placeholders.c
 *		Standing in for a placeholder that was given no value.
 *
 * Any name will do for a schema or a role, so long as it is the same in every
 * file.  For other placeholders we cannot guess, and the statement fails.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "cli/base/message.h"
#include "cli/base/words.h"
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

/* A line of SentStatement.placeholders */
typedef struct OpenPlaceholder
{
	bool is_name;
	const char *dummy; /* it is the same for all spellings of one placeholder */
	const char *spelling;
} OpenPlaceholder;

/* Read the next line of a list, and move past it.  False at the end. */
static bool
next_placeholder(const char **list, OpenPlaceholder *placeholder)
{
	const char *dummy;
	const char *spelling;

	if (**list == '\0')
		return false;
	dummy = strchr(*list, ' ') + 1;
	spelling = strchr(dummy, ' ') + 1;
	*placeholder = (OpenPlaceholder){
		begins_with(*list, "name"), pnstrdup(dummy, spelling - 1 - dummy),
		pnstrdup(spelling, strcspn(spelling, "\n"))};
	*list = strchr(spelling, '\n') + 1;
	return true;
}

/*
 * Find the placeholder at which the server has a syntax error.  It stops at the
 * placeholder's first character, or at the second if the first can end a name.
 */
static bool
find_at_fault(const ScriptRun *run, OpenPlaceholder *placeholder)
{
	const SentStatement *statement = run_failed_statement(run);
	const char *place =
		*run->error->query ? run->error->query : statement->text;

	if (!error_is(run->error, SYNTAX_ERROR) || run->error->position == 0)
		return false;
	for (int i = 1; i < run->error->position && *place != '\0'; i++)
		place += PQmblenBounded(place, PG_UTF8);
	for (const char *list = statement->placeholders;
		 next_placeholder(&list, placeholder);)
	{
		if (begins_with(place, placeholder->spelling) ||
			begins_with(place, placeholder->spelling + 1))
			return true;
	}
	return false;
}

bool
placeholder_is_at_fault(const ScriptRun *run)
{
	return find_at_fault(run, &(OpenPlaceholder){0});
}

/* Does a file use a placeholder as a schema or a role anywhere? */
static bool
is_used_as_name(const SentScript *script, const char *dummy)
{
	for (int i = 0; i < script->count; i++)
	{
		if (strstr(script->statements[i].placeholders,
				   psprintf("name %s ", dummy)) != NULL)
			return true;
	}
	return false;
}

/* Put a name in place of one placeholder, however the statement spells it. */
static void
fill_in(SentStatement *statement, const char *dummy, const char *name)
{
	OpenPlaceholder placeholder;

	for (const char *list = statement->placeholders;
		 next_placeholder(&list, &placeholder);)
	{
		if (strcmp(placeholder.dummy, dummy) != 0)
			continue;
		statement->text =
			text_replace(statement->text, placeholder.spelling, name);
		statement->names = text_replace(statement->names, dummy, name);
		statement->subject = text_replace(statement->subject, dummy, name);
		return;
	}
}

bool
placeholders_stand_in(const ScriptRun *run, const Array *scripts)
{
	static int count;
	OpenPlaceholder placeholder;
	const char *name;

	if (!find_at_fault(run, &placeholder) ||
		!is_used_as_name(run->script, placeholder.dummy))
		return false;
	name = psprintf(NAME_PREFIX "%d", ++count);
	warn_about(
		"placeholder", placeholder.spelling,
		psprintf(
			"%s has no value, so \"%s\" stands in for it; --var can give one",
			placeholder.spelling, name));

	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int index = 0; index < script->count; index++)
			fill_in(&script->statements[index], placeholder.dummy, name);
	}
	return strstr(run_failed_statement(run)->text, placeholder.spelling) ==
		   NULL;
}
