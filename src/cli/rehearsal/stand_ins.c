/*
 * stand_ins.c
 *		Faking what a real database has, and the migrations do not create.
 *
 * We provide a stand-in only once the server says that its name is missing, so
 * it never gets in the way of a history that creates the real thing.  No field
 * of an error has the name, but the scratch server's messages are in English.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/database.h"
#include "cli/rehearsal/placeholders.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stage.h"
#include "cli/rehearsal/stand_ins.h"

#define ENTRY_MARK "\n--- "
#define MISSING " does not exist"

#define DUPLICATES "42710 42723 42P06 42P07"
#define TYPE_MISMATCHES "42804 42846"

typedef enum StandInKind
{
	STAND_IN_ENTRY, /* from stand_ins.sql */
	STAND_IN_ROLE,
	STAND_IN_SCHEMA,
	STAND_IN_TYPE,
	STAND_IN_EXTENSION,
	STAND_IN_CODE,		/* a migration that is not SQL */
	STAND_IN_STATEMENT, /* one that is left out */
	STAND_IN_FILE /* likewise, one of a file that is left out as a whole */
} StandInKind;

typedef struct StandIn
{
	StandInKind kind;
	const char *names; /* for code or a statement, its text */
	const char *warning;
} StandIn;

/* A type that takes any text and any modifier.  Its name is the format's %1$s.
 * The cast lends it bytea's operators. */
static const char type_format[] =
	"CREATE TYPE %1$s;"
	"CREATE FUNCTION %1$s_in(cstring) RETURNS %1$s LANGUAGE internal STRICT IMMUTABLE AS 'textin';"
	"CREATE FUNCTION %1$s_out(%1$s) RETURNS cstring LANGUAGE internal STRICT IMMUTABLE AS 'textout';"
	"CREATE FUNCTION %1$s_modifier(cstring[]) RETURNS int LANGUAGE internal STRICT IMMUTABLE"
	" AS 'array_ndims';"
	"CREATE TYPE %1$s (INPUT = %1$s_in, OUTPUT = %1$s_out, TYPMOD_IN = %1$s_modifier, LIKE = text);"
	"CREATE CAST (%1$s AS bytea) WITHOUT FUNCTION AS IMPLICIT";

/* The errors of an extension that the scratch server lacks, or cannot load */
static const char *const extension_errors[] = {"is not available",
											   "extension control file",
											   "preload", "cron.database_name"};

/* How the server begins an error about a kind of object that extensions add */
static const char *const extension_objects[] = {
	"access method ", "data type ", "language ",		  "operator class ",
	"text search ",	  "type ",		"tablesample method "};

static const Flags *flags;
static const Array *all_scripts;
static Array provided;

static bool
begins_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Is a name in a list with spaces between? */
static bool
is_listed(const char *name, const char *list)
{
	return strstr(psprintf(" %s ", list), psprintf(" %s ", name)) != NULL;
}

static bool
note(StandInKind kind, const char *names, const char *warning)
{
	StandIn *stand_in = pg_malloc(sizeof(StandIn));

	*stand_in = (StandIn){kind, names, warning};
	array_append(&provided, stand_in);
	return true;
}

static bool
any_provided(StandInKind kind, const char *names)
{
	for (int i = 0; i < provided.count; i++)
	{
		const StandIn *each = provided.items[i];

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
	states_disconnect(session);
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
				   note(STAND_IN_ENTRY, names,
						psprintf("a stand-in was used for %.*s",
								 (int) strcspn(title, "\n"), title));
		if (entry == NULL)
			break;
	}
	return false;
}

/* Return the name in an error that says it does not exist, or NULL. */
static char *
missing_name(const ServerError *error)
{
	const char *message = error->message;
	const char *quote = strchr(message, '"');
	const char *end;

	if (strstr(message, MISSING) == NULL)
		return NULL;
	if (error_is(error, UNDEFINED_FUNCTION) &&
		(end = strchr(message, '(')) != NULL)
		message = strchr(message, ' ') + 1;
	else if (quote != NULL && (end = strstr(quote + 1, "\" ")) != NULL)
		message = quote + 1;
	else
		return NULL;
	return end > message ? pnstrdup(message, end - message) : NULL;
}

/* Return a name's schema, or NULL if it has none. */
static char *
schema_of(const char *name)
{
	return strchr(name, '.') ? pnstrdup(name, strcspn(name, ".")) : NULL;
}

static const char *
unqualified(const char *name)
{
	return strchr(name, '.') ? strchr(name, '.') + 1 : name;
}

/* A role that we create is a superuser, since we cannot know its privileges. */
static bool
provide_role(const char *name)
{
	return provide_entry(name, NULL) ||
		   (!any_provided(STAND_IN_ROLE, name) &&
			create(NULL,
				   psprintf("CREATE ROLE %s SUPERUSER", quoted_name(name))) &&
			note(STAND_IN_ROLE, name,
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
		   note(STAND_IN_SCHEMA, name,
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
		   note(STAND_IN_TYPE, name,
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
		return states_rename_once(name);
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

/* Return the name of an extension that a statement could not create, or NULL.
 */
static char *
missing_extension(const ServerError *error, const char *statement)
{
	bool is_missing = false;
	bool is_next = false;

	for (int i = 0; i < lengthof(extension_errors); i++)
		is_missing |= strstr(error->text, extension_errors[i]) != NULL;
	for (char *word = strtok(pg_strdup(statement), " \t\r\n\";'");
		 is_missing && word; word = strtok(NULL, " \t\r\n\";'"))
	{
		if (is_next && !text_mentions("if not exists", word))
			return word;
		is_next |= pg_strcasecmp(word, "extension") == 0;
	}
	return NULL;
}

/* Is the error about a kind of object that a missing extension could have? */
static bool
suggests_extension(const ServerError *error, const char *extension,
				   const char *name)
{
	for (int i = 0; i < lengthof(extension_objects); i++)
	{
		if (begins_with(error->message, extension_objects[i]))
			return true;
	}
	if (name != NULL && strcmp(extension, "postgis") == 0 &&
		is_listed(unqualified(name), "spatial_ref_sys geometry_columns"))
		return true;
	if (strstr(error->message, "configuration parameter \"") != NULL)
		name = strchr(error->message, '"') + 1;
	if (name != NULL && error_is(error, UNDEFINED_TABLE " " UNDEFINED_OBJECT))
		return schema_of(name) != NULL &&
			   (strstr(extension, schema_of(name)) != NULL ||
				is_listed(schema_of(name), "hnsw ivfflat"));
	return error_is(error, UNDEFINED_FUNCTION " " UNDEFINED_SCHEMA);
}

/* Does some text mention one of an entry's names? */
static bool
mentions_entry(const char *text, const char *names, bool tables_only)
{
	for (char *name = strtok(pg_strdup(names), " "); name;
		 name = strtok(NULL, " "))
	{
		bool is_table =
			strchr(name, '.') != NULL &&
			strstr(stand_ins_sql, psprintf("FUNCTION %s(", name)) == NULL;

		if ((is_table || !tables_only) &&
			text_mentions(text, *name == '*' ? unqualified(name) : name))
			return true;
	}
	return false;
}

static bool
may_cause(const StandIn *stand_in, const ServerError *error,
		  const char *statement)
{
	const char *name = missing_name(error);

	switch (stand_in->kind)
	{
		case STAND_IN_ENTRY:
			if (error_is(error, UNDEFINED_COLUMN " 42P10"))
				return mentions_entry(statement, stand_in->names, true) ||
					   mentions_entry(error->context, stand_in->names, true);
			return (name != NULL || error_is(error, DUPLICATES)) &&
				   mentions_entry(error->message, stand_in->names, false);
		case STAND_IN_ROLE:
		case STAND_IN_SCHEMA:
			return error_is(error, DUPLICATES) &&
				   text_mentions(error->message, stand_in->names);
		case STAND_IN_TYPE:
			return error_is(error, TYPE_MISMATCHES " " DUPLICATES) &&
				   text_mentions(error->text, unqualified(stand_in->names));
		case STAND_IN_EXTENSION:
			return suggests_extension(error, stand_in->names, name);
		case STAND_IN_CODE:
		case STAND_IN_FILE:
		case STAND_IN_STATEMENT:
			return name != NULL &&
				   text_mentions(stand_in->names, unqualified(name));
	}
	return false;
}

bool
stand_ins_may_cause(const ServerError *error, const char *statement)
{
	for (int i = 0; statement != NULL && i < provided.count; i++)
	{
		if (may_cause(provided.items[i], error, statement))
			return true;
	}
	return false;
}

/* Does the text of some code, or of a statement that is left out, have a name?
 */
static bool
any_mentions(StandInKind kind, const char *name)
{
	for (int i = 0; name != NULL && i < provided.count; i++)
	{
		const StandIn *each = provided.items[i];

		if (each->kind == kind && text_mentions(each->names, unqualified(name)))
			return true;
	}
	return false;
}

bool
stand_ins_left_out(const char *name, bool is_gone)
{
	return any_mentions(STAND_IN_FILE, name) ||
		   (is_gone && any_mentions(STAND_IN_STATEMENT, name));
}

/*
 * Leave out the rest of a file that builds on a migration in code.  Such a file
 * often swaps tables, and half of that would leave neither.
 */
static bool
leave_out_rest(const ScriptRun *run)
{
	const char *why =
		psprintf("needs a migration that is not SQL: %s", run->error->message);

	for (int i = run->kept; i < run->script->count; i++)
	{
		SentStatement *statement = &run->script->statements[i];

		if (statement->text != NULL &&
			!statement_begins(statement, "begin commit"))
		{
			statement->left_out =
				i == run->reached
					? psprintf(
						  "was left out with the rest of its file, since it %s",
						  why)
					: "";
			note(STAND_IN_FILE, statement->text, NULL);
		}
	}
	return note(
		STAND_IN_FILE, "",
		psprintf("%s was left out, since it %s", run->script->file->name, why));
}

bool
stand_ins_get_past(const ScriptRun *run)
{
	SentStatement *statement = run_failed_statement(run);
	const char *extension;

	if (stand_ins_provide(run))
		return true;
	if (statement->text == NULL || statement->left_out != NULL)
		return false;

	if (any_mentions(STAND_IN_CODE, missing_name(run->error)))
		return leave_out_rest(run);
	if ((extension = missing_extension(run->error, statement->text)) != NULL)
	{
		statement->left_out = psprintf(
			"was left out, since extension \"%s\" is not installed", extension);
		note(
			STAND_IN_EXTENSION, extension,
			psprintf(
				"extension \"%s\" is not installed, so what needs it was faked or left out",
				extension));
	}
	else if (stand_ins_may_cause(run->error, statement->text))
		statement->left_out =
			psprintf("was left out, since a stand-in may be why it fails: %s",
					 run->error->message);
	else
		return false;
	return note(STAND_IN_STATEMENT, statement->text,
				extension || run->script->file->reported ||
						error_is(run->error, DUPLICATES)
					? NULL
					: psprintf("%s:%d: the statement %s",
							   run->script->file->name, statement->line,
							   statement->left_out));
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
	provided = (Array){0};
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
	note(
		STAND_IN_CODE,
		file->text ? file->text : read_text(file->path, file->name),
		psprintf("\"%s\" is not SQL, so what it does is left out", file->name));
}

int
stand_ins_count(void)
{
	return provided.count;
}

void
stand_ins_forget(int count)
{
	provided.count = count;
}

char *
stand_ins_demotions(void)
{
	StringInfoData commands;

	initStringInfo(&commands);
	for (int i = 0; i < provided.count; i++)
	{
		const StandIn *each = provided.items[i];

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
	for (int i = 0; i < provided.count; i++)
	{
		const StandIn *each = provided.items[i];

		if (each->warning != NULL)
			warn("%s", each->warning);
	}
}
