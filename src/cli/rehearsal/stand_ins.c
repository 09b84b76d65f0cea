/*
 * stand_ins.c
 *		Faking what a real database has, and the migrations do not create.
 *
 * We provide a stand-in only once the server says that its name is missing, so
 * it never gets in the way of a history that creates the real thing.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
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

Array stand_ins;

static const Flags *flags;
static const Array *all_scripts;

bool
stand_ins_note(StandInKind kind, const char *names, const char *warning)
{
	StandIn *stand_in = pg_malloc(sizeof(StandIn));

	*stand_in = (StandIn){kind, names, warning};
	array_append(&stand_ins, stand_in);
	return true;
}

static bool
any_provided(StandInKind kind, const char *names)
{
	for (int i = 0; i < stand_ins.count; i++)
	{
		const StandIn *each = stand_ins.items[i];

		if (each->kind == kind &&
			(names == NULL || strcmp(each->names, names) == 0))
			return true;
	}
	return false;
}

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
			return !any_provided(STAND_IN_ENTRY, names) &&
				   create(schema,
						  pnstrdup(commands, entry ? entry - commands
												   : strlen(commands))) &&
				   stand_ins_note(STAND_IN_ENTRY, names,
								  psprintf("a stand-in was used for %.*s",
										   (int) strcspn(title, "\n"), title));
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
		   (!any_provided(STAND_IN_ROLE, name) &&
			create(NULL,
				   psprintf("CREATE ROLE %s SUPERUSER", quoted_name(name))) &&
			stand_ins_note(
				STAND_IN_ROLE, name,
				psprintf("a stand-in was used for role \"%s\"", name)));
}

/* Runners create the schema that a placeholder names.  It begins empty. */
static bool
provide_schema(const char *name)
{
	if (!placeholder_has_value(flags, name))
		return provide_entry(name, NULL);
	return !any_provided(STAND_IN_SCHEMA, name) &&
		   create(NULL, psprintf("CREATE SCHEMA %s", quoted_name(name))) &&
		   stand_ins_note(
			   STAND_IN_SCHEMA, name,
			   psprintf("a stand-in was used for schema \"%s\"", name));
}

static bool
provide_type(const char *name)
{
	const char *schema = schema_of(name);
	const char *own = unqualified(name);

	if (!any_provided(STAND_IN_EXTENSION, NULL) ||
		any_provided(STAND_IN_TYPE, name) ||
		own[strspn(own, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
		return false;
	return create(NULL,
				  psprintf(type_format,
						   psprintf("%s.%s",
									quoted_name(schema ? schema : "pg_catalog"),
									own))) &&
		   stand_ins_note(
			   STAND_IN_TYPE, name,
			   psprintf(
				   "a stand-in that takes any text was used for type \"%s\"",
				   name));
}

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
	stand_ins = (Array){0};
	if (last != NULL &&
		(options->runner == supabase || last->runner == supabase ||
		 last->layout.runner == supabase))
	{
		provide_entry("anon", NULL);
		provide_entry("<supabase>", NULL);
	}
}

void
stand_ins_note_code(const MigrationFile *file)
{
	stand_ins_note(
		STAND_IN_CODE,
		file->text ? file->text : read_text(file->path, file->name),
		psprintf("\"%s\" is not SQL, so what it does is left out", file->name));
}

char *
stand_ins_demotions(void)
{
	StringInfoData commands;

	initStringInfo(&commands);
	for (int i = 0; i < stand_ins.count; i++)
	{
		const StandIn *each = stand_ins.items[i];

		if (each->kind == STAND_IN_ROLE)
			appendStringInfo(
				&commands,
				"UPDATE pg_authid SET rolsuper = false WHERE oid = to_regrole(%s);",
				quoted_literal(quoted_name(each->names)));
	}
	return commands.data;
}

void
stand_ins_report(void)
{
	for (int i = 0; i < stand_ins.count; i++)
	{
		const StandIn *each = stand_ins.items[i];

		if (each->warning != NULL)
			warn("%s", each->warning);
	}
}
