/*
 * functions.c
 *		The linter's SQL functions.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "argument.h"
#include "lint/engine/deploy.h"
#include "lint/engine/files.h"
#include "lint/fix/runner_files.h"
#include "lint/model/step_phase.h"

PG_FUNCTION_INFO_V1(idemkey_lint);
PG_FUNCTION_INFO_V1(idemkey_lint_files);
PG_FUNCTION_INFO_V1(idemkey_list_lint_rules);

#define MAX_COLUMNS 10

/* A row of the result, filled from left to right */
typedef struct Row
{
	int width;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Row;

static void
add_integer(Row *row, int value)
{
	row->values[row->width++] = Int32GetDatum(value);
}

static void
add_text(Row *row, const char *value)
{
	row->nulls[row->width] = value == NULL;
	row->values[row->width++] = value ? CStringGetTextDatum(value) : 0;
}

/* Add four columns: the rule's name, hazard, severity and effort. */
static void
add_rule(Row *row, const Rule *rule, Severity severity)
{
	add_text(row, rule->name);
	add_text(row, rule->hazard);
	add_text(row, severity_names[severity]);
	add_text(row, rule->effort);
}

/* Append a full row to the function's result set. */
static void
return_row(ReturnSetInfo *set, Row *row)
{
	Assert(row->width == set->setDesc->natts);
	tuplestore_putvalues(set->setResult, set->setDesc, row->values, row->nulls);
}

/* Append a finding to the result set, with its fix in the runner's form. */
static void
return_finding(const FindingRow *finding, void *set)
{
	const Script *script = &finding->site->migration->script;
	const char *fix =
		fix_for_runner(finding->site, finding->rule - lint_rules, finding->fix);
	Row row = {0};

	add_text(&row, script->name);
	add_integer(&row, finding->site->place.line);
	add_integer(&row, finding->site->place.column);
	add_rule(&row, finding->rule, finding->severity);
	add_text(&row, phase_names[finding->site->phase]);
	add_text(&row, script_restore_placeholders(script, finding->message));
	add_text(&row, script_restore_placeholders(script, fix));
	return_row(set, &row);
}

/* Lint the deploys, and return the findings as a materialized set. */
static Datum
return_findings(FunctionCallInfo fcinfo, const List *deploys,
				const Options *options)
{
	InitMaterializedSRF(fcinfo, 0);
	lint_deploys(deploys, options, return_finding, fcinfo->resultinfo);
	return (Datum) 0;
}

/* SQL function: lint one script, as a deploy of its own. */
Datum
idemkey_lint(PG_FUNCTION_ARGS)
{
	text *script = DatumGetTextPP(argument_required(fcinfo, 0, "script"));
	const char *name =
		PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1));
	Options options =
		options_read(PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2));

	return return_findings(fcinfo, files_of_script(script, name), &options);
}

/* SQL function: lint the files of a JSON array. */
Datum
idemkey_lint_files(PG_FUNCTION_ARGS)
{
	Jsonb *files = DatumGetJsonbP(argument_required(fcinfo, 0, "files"));
	Options options =
		options_read(PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1));

	return return_findings(fcinfo, files_read(files, &options), &options);
}

/* SQL function: return one row for each rule. */
Datum
idemkey_list_lint_rules(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	for (const Rule *rule = lint_rules; rule < lint_rules + RULE_COUNT; rule++)
	{
		Row row = {0};

		add_rule(&row, rule, rule->severity);
		add_text(&row, rule->summary);
		add_text(&row, rule->harm);
		add_text(&row, rule->advice);
		return_row((ReturnSetInfo *) fcinfo->resultinfo, &row);
	}
	return (Datum) 0;
}
