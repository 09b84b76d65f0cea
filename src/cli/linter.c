/*
 * linter.c
 *		Calling idemkey.lint_files().
 *
 * We send all the files as one parameter, and free it once it is sent.  We read
 * the findings in single-row mode, so that memory does not grow with their
 * number.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/arguments.h"
#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/database.h"
#include "cli/linter.h"

#define INVALID_PARAMETER_VALUE "22023"

/*
 * The cast is in a subquery so that the server frees the JSON parser's memory,
 * which is twice the size of the files, before it starts to lint.
 */
static const char query[] =
	"SELECT file, line, col, rule, hazard, severity, effort, phase, message, fix"
	" FROM idemkey.lint_files((SELECT $1::pg_catalog.text::pg_catalog.jsonb), $2)";

enum
{
	COLUMN_FILE,
	COLUMN_LINE,
	COLUMN_COL,
	COLUMN_RULE,
	COLUMN_HAZARD,
	COLUMN_SEVERITY,
	COLUMN_EFFORT,
	COLUMN_PHASE,
	COLUMN_MESSAGE,
	COLUMN_FIX
};

/* The state of one call, while we read its rows */
typedef struct LintCall
{
	const Array *series;
	Array names; /* server_name() of each file in the series */
	int file;
	TextPosition cursor;
} LintCall;

/* Return the server's error if it rejects the options, else NULL. */
static PGresult *
refusal(PGconn *connection, const Flags *options)
{
	const char *values[] = {"[]", json_text(options->json)};
	PGresult *result = PQexecParams(connection, query, lengthof(values), NULL,
									values, NULL, NULL, 0);

	if (result_has_sqlstate(result, INVALID_PARAMETER_VALUE))
		return result;
	if (PQresultStatus(result) != PGRES_TUPLES_OK)
		database_fail(connection, result);
	PQclear(result);
	return NULL;
}

/*
 * Find the JSON value that the server rejected, so that we can give its line in
 * the configuration.  We remove a container's members from the end for as long
 * as the error stays the same, and then descend into the member that changed
 * it.
 */
static const Json *
find_fault(PGconn *connection, const Flags *options, Json *value,
		   const char *message)
{
	while (value->children.count > 0)
	{
		const PGresult *result;

		value->children.count--;
		result = refusal(connection, options);
		if (result == NULL || strcmp(database_message(result), message) != 0)
		{
			Json *needed = value->children.items[value->children.count++];

			return find_fault(connection, options, needed, message);
		}
	}
	return value;
}

void
linter_check_options(PGconn *connection, const Flags *options)
{
	const PGresult *result =
		options->json->file ? refusal(connection, options) : NULL;
	const char *message;
	const Json *fault;

	if (result == NULL)
		return;
	message = database_message(result);
	fault = find_fault(connection, options, options->json, message);
	if (fault->file == NULL)
		fail("%s", message);
	fail("%s:%d: %s", fault->file, fault->line, message);
}

/* Send the query that lints a series, without waiting for its rows. */
static void
send_files(PGconn *connection, const Flags *options, LintCall *call)
{
	const char *values[] = {NULL, json_text(options->json)};
	StringInfoData files;

	initStringInfo(&files);
	appendStringInfoChar(&files, '[');
	for (int i = 0; i < call->series->count; i++)
	{
		const MigrationFile *file = call->series->items[i];

		if (i > 0)
			appendStringInfoChar(&files, ',');
		array_append(&call->names, server_name(file, options));
		append_file(&files, file, call->names.items[i], options);
	}
	appendStringInfoChar(&files, ']');

	values[0] = files.data;
	if (!PQsendQueryParams(connection, query, lengthof(values), NULL, values,
						   NULL, NULL, 0) ||
		!PQsetSingleRowMode(connection))
		database_fail(connection, NULL);
	pg_free(files.data);
}

/*
 * Find the file that a row is about.  Rows come in file order, so we start from
 * the last one found.
 */
static const MigrationFile *
file_named(LintCall *call, const char *name)
{
	for (int tries = 0; tries < call->series->count; tries++)
	{
		const MigrationFile *file = call->series->items[call->file];

		if ((file->reported || file->is_schema ||
			 file->observations.count > 0) &&
			strcmp(call->names.items[call->file], name) == 0)
			return file;
		call->file = (call->file + 1) % call->series->count;
	}
	return NULL;
}

/*
 * Warn of the first syntax error in a schema, which several series may share.
 */
static void
warn_of_syntax(const MigrationFile *schema, const PGresult *row)
{
	static bool warned;

	if (warned || strcmp(PQgetvalue(row, 0, COLUMN_RULE),
						 lint_rules[RULE_SYNTAX_ERROR].name) != 0)
		return;
	warned = true;
	warn("%s:%s: part of the schema could not be read. %s", schema->name,
		 PQgetvalue(row, 0, COLUMN_LINE), PQgetvalue(row, 0, COLUMN_MESSAGE));
}

/* Convert a row to a finding.  Returns false if its file is not reported. */
static bool
read_finding(LintCall *call, const PGresult *row, ReportedFinding *finding)
{
	const MigrationFile *file =
		file_named(call, PQgetvalue(row, 0, COLUMN_FILE));

	if (file != NULL && file->is_schema)
		warn_of_syntax(file, row);
	if (file == NULL || file->is_schema)
		return false;
	*finding = (ReportedFinding){
		.file = file->name,
		.line = strtoint(PQgetvalue(row, 0, COLUMN_LINE), NULL, 10),
		.column = strtoint(PQgetvalue(row, 0, COLUMN_COL), NULL, 10),
		.rule = PQgetvalue(row, 0, COLUMN_RULE),
		.hazard = PQgetvalue(row, 0, COLUMN_HAZARD),
		.effort = PQgetvalue(row, 0, COLUMN_EFFORT),
		.phase = result_text(row, 0, COLUMN_PHASE),
		.message = PQgetvalue(row, 0, COLUMN_MESSAGE),
		.fix = result_text(row, 0, COLUMN_FIX),
		.source = &call->cursor,
	};
	if (!severity_named(PQgetvalue(row, 0, COLUMN_SEVERITY),
						&finding->severity))
		fail("the server gave a severity that this command does not know");
	cursor_move(&call->cursor, file->text, finding->line, finding->column);
	return true;
}

void
linter_run(PGconn *connection, const Flags *options, const Array *series,
		   FindingReceiver receive, void *arg)
{
	LintCall call = {.series = series};
	PGresult *result;

	send_files(connection, options, &call);
	while ((result = PQgetResult(connection)) != NULL)
	{
		ReportedFinding finding;

		if (PQresultStatus(result) == PGRES_SINGLE_TUPLE)
		{
			if (read_finding(&call, result, &finding))
				receive(&finding, arg);
		}
		else if (PQresultStatus(result) != PGRES_TUPLES_OK)
			database_fail(connection, result);
		PQclear(result);
	}
}
