/*
 * leave_out.c
 *		Leaving out a statement that may fail only because of a stand-in.
 *
 * A stand-in has the names of the real thing, and little else.  We would rather
 * say that a statement was not tried than blame it for that.
 */
#include "postgres_fe.h"

#include "cli/base/words.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stand_ins.h"

#define DUPLICATES "42710 42723 42P06 42P07"
#define TYPE_MISMATCHES "42804 42846"

/* The errors of an extension that the scratch server lacks, or cannot load */
static const char *const extension_errors[] = {"is not available",
											   "extension control file",
											   "preload", "cron.database_name"};

/* How the server begins an error about a kind of object that extensions add */
static const char *const extension_objects[] = {
	"access method ", "data type ", "language ",		  "operator class ",
	"text search ",	  "type ",		"tablesample method "};

/* Did a statement fail to create an extension that the scratch server lacks? */
static bool
misses_extension(const ServerError *error, const SentStatement *statement)
{
	bool is_missing = false;

	for (int i = 0; i < lengthof(extension_errors); i++)
		is_missing |= strstr(error->text, extension_errors[i]) != NULL;
	return is_missing && statement_has(statement, TRAIT_CREATES_EXTENSION);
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

/* Has a message, or a statement's list of names, one of an entry's names? */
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
			(text_mentions(text, *name == '*' ? unqualified(name) : name) ||
			 text_mentions(text, text_replace(name, ".", "\n"))))
			return true;
	}
	return false;
}

/* Might one gap be why a statement has this error? */
static bool
may_cause(const Gap *gap, const ServerError *error, const char *statement)
{
	const char *name = missing_name(error);

	switch (gap->kind)
	{
		case GAP_ENTRY:
			if (error_is(error, UNDEFINED_COLUMN " 42P10"))
				return mentions_entry(statement, gap->names, true) ||
					   mentions_entry(error->context, gap->names, true);
			return (name != NULL || error_is(error, DUPLICATES)) &&
				   mentions_entry(error->message, gap->names, false);
		case GAP_ROLE:
		case GAP_SCHEMA:
			return error_is(error, DUPLICATES) &&
				   text_mentions(error->message, gap->names);
		case GAP_TYPE:
			return error_is(error, TYPE_MISMATCHES " " DUPLICATES) &&
				   text_mentions(error->text, unqualified(gap->names));
		case GAP_EXTENSION:
			return suggests_extension(error, gap->names, name);
		case GAP_SERVER:
			/*
			 * It may have opened a dblink connection, or imported tables if it
			 * has names.
			 */
			return error_is(error, "08 2F003") ||
				   (error_is(error, UNDEFINED_TABLE) && *gap->names != '\0');
		case GAP_REMOVAL:
			return error_is(error, DUPLICATES " 42701") &&
				   text_mentions(gap->names, text_match(error->message,
														"^[^\"]*\"?([^\"]*)"));
		case GAP_CODE:
		case GAP_FILE:
		case GAP_STATEMENT:
			if (gap->table != NULL && error_is(error, UNDEFINED_COLUMN) &&
				*error->context == '\0' &&
				!text_mentions(statement, gap->table))
				return false;
			return name != NULL && text_mentions(gap->names, unqualified(name));
	}
	return false;
}

bool
gaps_may_cause(const ServerError *error, const char *names)
{
	for (int i = 0; i < gaps.count; i++)
	{
		if (may_cause(gaps.items[i], error, names))
			return true;
	}
	return error_is(error, UNDEFINED_TABLE) && missing_name(error) != NULL &&
		   stand_ins_may_lack(missing_name(error));
}

/*
 * Does the text of some code, or of a statement that is left out, have a name?
 */
static bool
any_mentions(GapKind kind, const char *name)
{
	for (int i = 0; name != NULL && i < gaps.count; i++)
	{
		const Gap *each = gaps.items[i];

		if (each->kind == kind && text_mentions(each->names, unqualified(name)))
			return true;
	}
	return false;
}

bool
was_left_out(const char *name, bool is_gone)
{
	return any_mentions(GAP_FILE, name) ||
		   (is_gone && any_mentions(GAP_STATEMENT, name));
}

/*
 * Leave out the rest of a file that builds on a migration in code.  Such a file
 * often drops a table and renames another to take its place.  If only the drop
 * ran, later files would find neither table.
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
			!statement_has(statement, TRAIT_BEGINS | TRAIT_COMMITS))
		{
			statement->left_out =
				i == run->reached
					? psprintf(
						  "was left out with the rest of its file, since it %s",
						  why)
					: "";
			gaps_note(GAP_FILE, statement->names);
		}
	}
	return gaps_note_aloud(
		GAP_FILE, "", run->script->file->name,
		psprintf("%s was left out, since it %s", run->script->file->name, why));
}

/*
 * Leave out a statement that tried to reach another server.  If a deferred
 * trigger did so at COMMIT, leave out that whole transaction.
 */
static bool
leave_out_for_network(const ScriptRun *run)
{
	SentStatement *failed = run_failed_statement(run);
	const char *why =
		psprintf("was left out, since %s; --allow-network permits that",
				 run->error->message);
	bool any = false;

	for (int i = run->kept; i <= run->reached; i++)
	{
		SentStatement *statement = &run->script->statements[i];

		if (statement->left_out == NULL &&
			!statement_has(statement, TRAIT_BEGINS | TRAIT_COMMITS) &&
			(statement == failed || statement_has(failed, TRAIT_COMMITS)))
		{
			statement->left_out = why;
			statement->needs_network = true;
			any = gaps_note(GAP_STATEMENT, statement->names);
		}
	}
	return any &&
		   gaps_note_aloud(
			   GAP_SERVER,
			   statement_has(failed, TRAIT_IMPORTS) ? failed->names : "",
			   run_error_place(run),
			   psprintf("%s: the statement %s", run_error_place(run), why));
}

bool
provide_or_leave_out(const ScriptRun *run)
{
	SentStatement *statement = run_failed_statement(run);
	const char *extension =
		misses_extension(run->error, statement) ? statement->subject : NULL;

	if (error_is(run->error, LEFT_THE_SERVER))
		return leave_out_for_network(run);
	if (stand_ins_provide(run))
		return true;
	if (statement->text == NULL || statement->left_out != NULL)
		return false;

	if (any_mentions(GAP_CODE, missing_name(run->error)))
		return leave_out_rest(run);
	if (extension != NULL)
	{
		statement->left_out = psprintf(
			"was left out, since extension \"%s\" is not installed", extension);
		gaps_note_aloud(
			GAP_EXTENSION, extension, psprintf("\"%s\"", extension),
			psprintf(
				"extension \"%s\" is not installed, so what needs it was faked or left out",
				extension));
	}
	else if (gaps_may_cause(run->error, statement->names))
		statement->left_out = psprintf(
			"was left out, since a stand-in, or something else that was left out, may be why it fails: %s",
			run->error->message);
	else
		return false;
	if (extension || run->script->file->reported ||
		error_is(run->error, DUPLICATES))
		return gaps_note(GAP_STATEMENT, statement->names);
	return gaps_note_aloud(GAP_STATEMENT, statement->names,
						   run_error_place(run),
						   psprintf("%s: the statement %s",
									run_error_place(run), statement->left_out));
}
