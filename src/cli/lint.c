/*
 * lint.c
 *		idemkey lint: from paths to a report and an exit status.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/history/history.h"
#include "cli/linter.h"
#include "cli/project.h"

typedef struct LintRun
{
	Report report;
	Severity fail_on;
	bool failed;
} LintRun;

/* Print a finding, and note whether it makes the run fail. */
static void
receive_finding(const ReportedFinding *finding, void *arg)
{
	LintRun *run = arg;

	run->failed |=
		finding->severity >= run->fail_on ||
		strcmp(finding->rule, lint_rules[RULE_SYNTAX_ERROR].name) == 0;
	report_finding(&run->report, finding);
}

/*
 * Return a copy of a series, with the database's schema first if it is given.
 */
static Array
after_schema(char *schema, const Array *series)
{
	MigrationFile *file = migration_file(NULL, "<database>");
	Array whole = {0};

	file->role = FILE_DEPLOYED;
	file->is_schema = true;
	file->deploy = -1;
	file->text = schema;
	if (schema != NULL)
		array_append(&whole, file);
	for (int i = 0; i < series->count; i++)
		array_append(&whole, series->items[i]);
	return whole;
}

static void
lint_project(LintRun *run, const Project *project)
{
	const Flags *options = &project->options;
	const Snapshot *snapshot = project->snapshot;
	char *schema = NULL;
	PGconn *connection = database_open(options, &schema);

	linter_check_options(connection, options);
	run->fail_on = options->fail_on;
	if (snapshot != NULL)
		snapshot->file->script =
			psprintf("%s\n%s", snapshot->file->text, snapshot->sizes.data);
	for (int i = 0; i < project->all_series.count; i++)
	{
		Array series = after_schema(schema, project->all_series.items[i]);

		linter_run(connection, options, &series, receive_finding, run);
	}
	database_close(connection);
}

/* Lint the Projects into one report, and return the exit status. */
int
lint_projects(const Array *projects)
{
	LintRun run = {{((Project *) projects->items[0])->options.format,
					lint_rules, RULE_COUNT}};

	for (int i = 0; i < projects->count; i++)
	{
		const Project *project = projects->items[i];

		run.report.file_count += project->file_count;
		lint_project(&run, project);
	}
	report_end(&run.report);
	return run.failed ? EXIT_FINDINGS : EXIT_SUCCESS;
}

/* Run "idemkey lint", and return the exit status. */
int
lint_main(int argc, char **argv)
{
	Array projects = projects_read(COMMAND_LINT, argc, argv);

	return lint_projects(&projects);
}
