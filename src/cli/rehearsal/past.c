/*
 * past.c
 *		Applying a schema, or a migration that is already deployed.
 *
 * The real database has had these statements, by some means.  If one fails
 * here, nobody can correct it any more, and it must not hide what is wrong with
 * the new files.  So we leave it out, note the gap, and go on.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/past.h"
#include "cli/rehearsal/stand_ins.h"

/* The errors of a statement that needs to be outside the file's transaction */
#define NEEDS_NO_TRANSACTION "25001 2D000 55P04"
#define DUPLICATE_SCHEMA "42P06"

/* What the statements with which "pg_dump --clean" begins do */
#define CLEANING (TRAIT_DROPS | TRAIT_DROPS_CONSTRAINT)

/* Does a statement of a dump only set up its session? */
static bool
is_setting(const SentStatement *statement)
{
	return statement_has(statement, TRAIT_INERT | TRAIT_SETS_CUSTOM);
}

/*
 * Leave out what a dump has besides the schema: its database, the commands that
 * empty that, and the statistics, which would change the trials' plans.
 */
static void
trim_dump(const SentScript *script)
{
	bool is_cleaning = true;
	int databases = 0;

	for (int i = 0; i < script->count; i++)
	{
		SentStatement *statement = &script->statements[i];
		bool cleans = statement_has(statement, CLEANING) ||
					  (statement_has(statement, TRAIT_REQUIRES) &&
					   statement_names(statement, "drop"));

		if (statement_has(statement, TRAIT_DATABASE) &&
			statement_names(statement, "create") && ++databases > 1)
			fail("%s:%d: the dump has more than one database\n"
				 "Use pg_dump, and not pg_dumpall.",
				 script->file->name, statement->line);
		if (statement_has(statement, TRAIT_DATABASE) ||
			(is_cleaning && cleans) ||
			statement_names(statement, "pg_restore_relation_stats") ||
			statement_names(statement, "pg_restore_attribute_stats") ||
			statement_names(statement, "pg_restore_extended_stats"))
			statement->left_out = "";
		else if (!is_setting(statement))
			is_cleaning = false;
	}
}

/* Adapt a dump's statement that failed for being of another server's. */
static bool
adapt_dump(const ScriptRun *run)
{
	SentStatement *statement = run_failed_statement(run);
	const char *text = statement->text;

	if (statement->left_out != NULL)
		return false;
	if (strstr(run->error->message, "privilege type \"maintain\"") != NULL)
	{
		statement->text =
			text_replace(text_replace(text, ",MAINTAIN", ""), "MAINTAIN,", "");
		if (strcmp(statement->text, text) != 0)
			return true;
	}
	else if (!(is_setting(statement) && !statement_names(statement, "role") &&
			   !statement_names(statement, "authorization") &&
			   !statement_names(statement, "comment")) &&
			 !error_is(run->error, DUPLICATE_SCHEMA))
		return false;
	statement->left_out = "";
	return true;
}

/* Make each statement commit by itself.  Returns false if each already does. */
static bool
remove_transactions(const ScriptRun *run)
{
	bool any = false;

	for (int i = run->kept; i < run->script->count; i++)
	{
		SentStatement *statement = &run->script->statements[i];

		if (statement->left_out == NULL &&
			statement_has(statement, TRAIT_BEGINS | TRAIT_COMMITS))
		{
			statement->left_out = "";
			any = true;
		}
	}
	if (any && error_is(run->error, NEEDS_NO_TRANSACTION))
		warn_about(
			"bare", run_error_place(run),
			psprintf(
				"%s: this deployed file was applied without its transaction, since %s",
				run_error_place(run), run->error->message));
	return any;
}

/* Leave out the statement that failed.  Returns false if it already is. */
static bool
leave_out_failure(const ScriptRun *run)
{
	SentStatement *statement = run_failed_statement(run);

	if (statement->left_out != NULL)
		return false;
	statement->left_out = "";
	if (statement_has(statement, CLEANING | TRAIT_RENAMES))
		gaps_note(GAP_REMOVAL, statement->names);
	gaps_note_aloud(
		GAP_STATEMENT, statement->names, run_error_place(run),
		psprintf(
			"%s: this statement does not apply here, so the new files are tried without it: %s",
			run_error_place(run), run->error->message));
	if (*statement->subject != '\0')
		((Gap *) gaps.items[gaps.count - 1])->table = statement->subject;
	return true;
}

/* A Remedy.  A schema that a person wrote gets only the usual ones. */
static bool
get_past(const ScriptRun *run)
{
	const MigrationFile *file = run->script->file;

	if ((file->is_schema && adapt_dump(run)) || provide_or_leave_out(run))
		return true;
	if (file->is_schema && !file->is_dump)
		return false;
	return stand_ins_provide_extension(run) || remove_transactions(run) ||
		   leave_out_failure(run);
}

ScriptRun
past_apply(const SentScript *script, PGconn **session)
{
	ScriptRun run;

	if (script->file->is_schema)
		trim_dump(script);
	while ((run = run_with_remedy(script, get_past, session)).error != NULL &&
		   (!script->file->is_schema || script->file->is_dump))
	{
		/* The statement ended its session, or met the time limit. */
		if (!leave_out_failure(&run))
			return (ScriptRun){script};
		for (int i = 0; i < run.kept; i++)
			if (!is_setting(&script->statements[i]))
				script->statements[i].left_out = "";
	}
	return run;
}
