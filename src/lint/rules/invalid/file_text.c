/*
 * file_text.c
 *		Faults in a file's text that do not depend on the schema: syntax-error,
 *		not-analysed, long-identifier and edited-migration.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "lint/fix/fix.h"
#include "lint/rules/checks.h"

static void
report_if_edited(Deploy *deploy, void *state)
{
	if (deploy->migration->edited)
		report(
			deploy, site_at(deploy, deploy->migration, (Place){1, 1}),
			RULE_EDITED_MIGRATION,
			"-- Restore this file as it was deployed, and put the change in a "
			"new one.",
			"This file has changed since it was deployed. A database that has "
			"run it will not run it again.");
}

static void
report_long_name(Deploy *deploy, const char *name)
{
	int length = strlen(name);
	int kept = pg_mbcliplen(name, length, NAMEDATALEN - 1);
	Fix fix = fix_begin();

	fix_comment(&fix, "Choose a name of at most %d bytes.", NAMEDATALEN - 1);
	report(deploy, current_site(deploy), RULE_LONG_IDENTIFIER, fix.text.data,
		   "The name \"%s\" has %d bytes, so the server cuts it to \"%.*s\".",
		   name, length, kept, name);
}

static void
invalid_step(Deploy *deploy, const Step *step, void *state)
{
	const SourceStatement *source = step->source;

	if (source->kind == SOURCE_ERROR)
		report(deploy, current_site(deploy), RULE_SYNTAX_ERROR,
			   "-- Correct it. This rule cannot be ignored or excluded.",
			   "%c%s.", pg_ascii_toupper(source->message[0]),
			   source->message + 1);
	else if (source->kind == SOURCE_OPAQUE)
		report(deploy, current_site(deploy), RULE_NOT_ANALYSED,
			   "-- Write the statement out, or review it and add the comment "
			   "\"idemkey: ignore not-analysed\".",
			   "No rule has checked this: %s.", source->message);
	else if (source->truncated_names != NIL)
		report_long_name(deploy, linitial(source->truncated_names));
}

const Check file_text_check = {.begin_file = report_if_edited,
							   .step = invalid_step};
