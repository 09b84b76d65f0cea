/*
 * stand_ins.c
 *		Faking what a real database has, and the migrations do not create.
 *
 * We provide a stand-in only once the server says that its name is missing, so
 * it never gets in the way of a history that creates the real thing.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/base/words.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/placeholders.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stage.h"
#include "cli/rehearsal/stand_ins.h"

#define ENTRY_MARK "\n--- "

/*
 * A type that takes any text and any modifier.  Its name is the format's %1$s.
 * The cast lends it bytea's operators.
 */
static const char type_format[] =
	"CREATE TYPE %1$s;"
	"CREATE FUNCTION %1$s_in(cstring) RETURNS %1$s LANGUAGE internal STRICT IMMUTABLE AS 'textin';"
	"CREATE FUNCTION %1$s_out(%1$s) RETURNS cstring LANGUAGE internal STRICT IMMUTABLE AS 'textout';"
	"CREATE FUNCTION %1$s_modifier(cstring[]) RETURNS int LANGUAGE internal STRICT IMMUTABLE"
	" AS 'array_ndims';"
	"CREATE TYPE %1$s (INPUT = %1$s_in, OUTPUT = %1$s_out, TYPMOD_IN = %1$s_modifier, LIKE = text);"
	"CREATE CAST (%1$s AS bytea) WITHOUT FUNCTION AS IMPLICIT";

static const Flags *flags;
static const Array *all_scripts;

/* Run commands with "schema" first on the search path.  False if they fail. */
static bool
create(const char *schema, const char *commands)
{
	PGconn *session = stage_administrator();
	PGresult *result;
	bool created;

	if (schema != NULL)
		PQclear(PQexec(
			session,
			psprintf("CREATE SCHEMA IF NOT EXISTS %1$s; SET search_path = %1$s",
					 quoted_name(schema))));
	result = PQexec(session, commands);
	created = PQresultStatus(result) == PGRES_COMMAND_OK;
	PQclear(result);
	copies_disconnect(session);
	return created;
}

/* Provide the entry of stand_ins.sql that lists a name. */
static bool
provide_entry(const char *name, const char *schema)
{
	const char *entry = stand_ins_sql;

	while ((entry = strstr(entry, ENTRY_MARK)) != NULL)
	{
		const char *title = entry + strlen(ENTRY_MARK);
		const char *list = strchr(title, '\n') + strlen(ENTRY_MARK);
		const char *commands = strchr(list, '\n');
		const char *names = pnstrdup(list, commands - list);

		entry = strstr(commands, ENTRY_MARK);
		if (is_listed(name, names))
			return !gaps_have(GAP_ENTRY, names) &&
				   create(schema,
						  pnstrdup(commands, entry ? entry - commands
												   : strlen(commands))) &&
				   gaps_note_stand_in(GAP_ENTRY, names,
									  pnstrdup(title, strcspn(title, "\n")));
		if (entry == NULL)
			break;
	}
	return false;
}

/* A role that we create is a superuser, since we cannot know its privileges. */
static bool
provide_role(const char *name)
{
	return provide_entry(name, NULL) ||
		   (!gaps_have(GAP_ROLE, name) &&
			create(NULL,
				   psprintf("CREATE ROLE %s SUPERUSER", quoted_name(name))) &&
			gaps_note_stand_in(GAP_ROLE, name, psprintf("role \"%s\"", name)));
}

/* Runners create the schema that a placeholder names.  It begins empty. */
static bool
provide_schema(const char *name)
{
	if (!placeholder_has_value(flags, name))
		return provide_entry(name, NULL);
	return !gaps_have(GAP_SCHEMA, name) &&
		   create(NULL, psprintf("CREATE SCHEMA %s", quoted_name(name))) &&
		   gaps_note_stand_in(GAP_SCHEMA, name,
							  psprintf("schema \"%s\"", name));
}

/* Provide a type, if an extension that could have it is missing. */
static bool
provide_type(const char *name)
{
	const char *schema = schema_of(name);
	const char *own = unqualified(name);

	if (!gaps_have(GAP_EXTENSION, NULL) || gaps_have(GAP_TYPE, name) ||
		own[strspn(own, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
		return false;
	return create(NULL,
				  psprintf(type_format,
						   psprintf("%s.%s",
									quoted_name(schema ? schema : "pg_catalog"),
									own))) &&
		   gaps_note_stand_in(GAP_TYPE, name, psprintf("type \"%s\"", name));
}

/* Provide the object that an error says does not exist, if we can. */
static bool
provide_named(const ServerError *error, const char *name)
{
	const char *schema = schema_of(name);

	if (begins_with(error->message, "role \""))
		return provide_role(name);
	if (begins_with(error->message, "database \""))
		return copies_rename_once(name);
	if (begins_with(error->message, "type \""))
		return provide_type(name);
	if (error_is(error, UNDEFINED_SCHEMA))
		return provide_schema(name);
	if (schema != NULL && !placeholder_has_value(flags, schema) &&
		provide_entry(name, NULL))
		return true;
	if (error_is(error, UNDEFINED_TABLE))
		return provide_entry(psprintf("*.%s", unqualified(name)), schema);
	return begins_with(error->message, "publication \"") &&
		   provide_entry(name, NULL);
}

bool
stand_ins_provide(const ScriptRun *run)
{
	const char *name = missing_name(run->error);

	if (name != NULL)
		return provide_named(run->error, name);
	return placeholders_stand_in(run, all_scripts);
}

bool
stand_ins_provide_extension(const ScriptRun *run)
{
	const char *name = missing_name(run->error);

	return name != NULL && error_is(run->error, UNDEFINED_FUNCTION) &&
		   provide_entry(psprintf("%s()", name), NULL);
}

void
stand_ins_begin(const Flags *options, const Array *scripts)
{
	const Runner *supabase = runner_named("Supabase");
	const MigrationFile *last =
		scripts->count > 0
			? ((SentScript *) scripts->items[scripts->count - 1])->file
			: NULL;

	flags = options;
	all_scripts = scripts;
	gaps = (Array){0};
	for (int i = 0; i < scripts->count; i++)
		if (((SentScript *) scripts->items[i])->file->is_snapshot)
			return;
	if (last != NULL &&
		(options->runner == supabase || last->runner == supabase ||
		 last->layout.runner == supabase))
	{
		provide_entry("anon", NULL);
		provide_entry("<supabase>", NULL);
	}
}

char *
stand_ins_demotions(void)
{
	StringInfoData commands;

	initStringInfo(&commands);
	for (int i = 0; i < gaps.count; i++)
	{
		const Gap *each = gaps.items[i];

		if (each->kind == GAP_ROLE)
			appendStringInfo(
				&commands,
				"UPDATE pg_authid SET rolsuper = false WHERE oid = to_regrole(%s);",
				quoted_literal(quoted_name(each->names)));
	}
	return commands.data;
}

bool
stand_ins_know(const char *name)
{
	const char *schema = schema_of(name);

	for (const char *p = stand_ins_sql; (p = strstr(p, ENTRY_MARK)) != NULL;)
	{
		const char *list = strchr(p + 1, '\n') + strlen(ENTRY_MARK);
		const char *names = pnstrdup(list, strcspn(list, "\n"));

		if (is_listed(schema ? schema : name, names) ||
			is_listed(psprintf("*.%s", unqualified(name)), names))
			return true;
		p = list;
	}
	return false;
}

bool
stand_ins_may_lack(const char *name)
{
	for (int i = 0; i < all_scripts->count; i++)
	{
		const SentScript *script = all_scripts->items[i];

		for (int index = 0; index < script->count; index++)
		{
			const SentStatement *statement = &script->statements[index];

			if (statement_has(statement, TRAIT_BLOCK) &&
				statement_has(statement, TRAIT_CREATES_EXTENSION) &&
				statement_names(statement, unqualified(name)))
				return true;
		}
	}
	return false;
}
