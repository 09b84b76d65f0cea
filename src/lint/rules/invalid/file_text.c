/*
 * file_text.c
 *		Faults in a file's text that do not depend on the schema: syntax-error,
 *		not-analysed, long-identifier, edited-migration, out-of-order and
 *		will-not-run.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "lint/fix/fix.h"
#include "lint/rules/detectors.h"

static Site *
top_of_file(Deploy *deploy)
{
	return site_at(deploy, deploy->migration, (Place){1, 1});
}

/* Report a file that is edited, is out of order, or cannot be analysed. */
static void
check_file(Deploy *deploy, void *state)
{
	const Migration *migration = deploy->migration;
	const Runner *runner = migration->script.runner;

	if (migration->edited)
		report(
			deploy, top_of_file(deploy), RULE_EDITED_MIGRATION,
			"-- Restore this file as it was deployed, and put the change in a "
			"new one.",
			"This file has changed since it was deployed. A database that has "
			"run it will not run it again.");
	if (!migration->linted)
		return;
	if (migration->newer != NULL && runner->keeps_order)
		report(
			deploy, top_of_file(deploy), RULE_OUT_OF_ORDER, NULL,
			"%s is deployed, and has a higher version. By default, %s does not run a file that comes late.",
			migration->newer, runner->name)
			->is_doubtful = (migration->allowances & ALLOWS_LATE) != 0;
	if (migration->script.refusal != NULL)
		report(deploy,
			   site_at(deploy, migration, migration->script.refusal_place),
			   RULE_WILL_NOT_RUN, NULL, "%s.", migration->script.refusal);
	if (migration->is_unseen)
		report(
			deploy, top_of_file(deploy), RULE_NOT_ANALYSED,
			"-- Make the command run it. If it is squashed, deploy it before the squash.",
			"No rule has checked this: the tool was not seen to run it.");
	else if (migration->script.is_code && !migration->script.is_recorded)
		report(
			deploy, top_of_file(deploy), RULE_NOT_ANALYSED,
			"-- Review it, and ignore not-analysed for it under \"files\" in the configuration.",
			"No rule has checked this: the migration is a program, and not SQL. Later files are checked without what it does to the schema.");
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

/* Report a syntax error, a statement we cannot analyse, or a too long name. */
static void
invalid_step(Deploy *deploy, const Step *step, void *state)
{
	const SourceStatement *source = step->source;

	if (source->kind == SOURCE_ERROR)
		report(deploy, current_site(deploy), RULE_SYNTAX_ERROR,
			   "-- Correct it. This rule cannot be ignored or excluded.",
			   "%c%s%s.", pg_ascii_toupper(source->message[0]),
			   source->message + 1,
			   source->in_directive
				   ? ""
				   : ", as parsed by PostgreSQL " PG_MAJORVERSION);
	else if (source->kind == SOURCE_OPAQUE)
		report(deploy, current_site(deploy), RULE_NOT_ANALYSED,
			   "-- Write the statement out, or review it and add the comment "
			   "\"idemkey: ignore not-analysed\".",
			   "No rule has checked this: %s.", source->message);
	else if (step->unknown != NULL)
		report(
			deploy, current_site(deploy), RULE_NOT_ANALYSED,
			"-- Review it, and add the comment \"idemkey: ignore not-analysed\".",
			"No rule has checked this: the linter does not know what %s does.",
			step->unknown);
	else if (source->truncated_names != NIL)
		report_long_name(deploy, linitial(source->truncated_names));
}

const Detector file_text_detector = {.begin_file = check_file,
									 .step = invalid_step};
