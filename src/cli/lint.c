/*
 * lint.c
 *		idemkey lint: from paths to a report and an exit status.
 */
#include "postgres_fe.h"

#include "getopt_long.h"

#include "cli/base/message.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/database.h"
#include "cli/history/history.h"
#include "cli/history/plan.h"
#include "cli/linter.h"
#include "cli/usage.h"

/* The paths that one configuration governs */
typedef struct Project
{
	const char *config; /* may be NULL */
	Options options;
	Array paths;
	Array plans; /* an Array of MigrationFiles for each history */
} Project;

typedef struct Run
{
	Report report;
	Severity fail_on;
	bool failed;
} Run;

static Project *
project_for(Array *projects, const char *config, const Json *flags)
{
	Project *project;

	for (int i = 0; i < projects->count; i++)
	{
		project = projects->items[i];
		if (config && project->config ? strcmp(config, project->config) == 0
									  : config == project->config)
			return project;
	}
	project = pg_malloc0(sizeof(Project));
	project->config = config;
	project->options = options_merge(config, flags);
	array_append(projects, project);
	return project;
}

static int
count_reported(const Array *plan)
{
	int count = 0;

	for (int i = 0; i < plan->count; i++)
		count += ((MigrationFile *) plan->items[i])->reported;
	return count;
}

/* Reads the project's files, and returns how many are to be reported on. */
static int
plan_project(Project *project, const Array *histories)
{
	const Options *options = &project->options;
	Past past = {options->since, options->schema, options->db != NULL};
	int count = 0;

	project->plans = plan_deploys(histories, &past);
	for (int i = 0; i < project->plans.count; i++)
		count += count_reported(project->plans.items[i]);
	return count;
}

static void
receive_finding(const Finding *finding, void *arg)
{
	Run *run = arg;

	run->failed |=
		finding->severity >= run->fail_on ||
		strcmp(finding->rule, lint_rules[RULE_SYNTAX_ERROR].name) == 0;
	report_finding(&run->report, finding);
}

static void
lint_project(Run *run, const Project *project)
{
	const Options *options = &project->options;
	PGconn *connection = database_open(options);

	linter_check_options(connection, options);
	run->fail_on = options->fail_on;
	for (int i = 0; i < project->plans.count; i++)
		linter_run(connection, options, project->plans.items[i],
				   receive_finding, run);
	database_close(connection, options);
}

/* Everything is read first, so that a bad file leaves no half of a report. */
static int
plan_projects(const Array *projects, bool only_one_path)
{
	int file_count = 0;
	bool found = false;

	for (int i = 0; i < projects->count; i++)
	{
		Project *project = projects->items[i];
		Array histories = find_histories(&project->paths, !only_one_path);

		found |= histories.count > 0;
		file_count += plan_project(project, &histories);
	}
	if (!found)
		fail("found no SQL file to lint");
	return file_count;
}

int
lint_main(int argc, char **argv)
{
	const Json *flags = options_read_flags(argc, argv);
	Array projects = {0};
	Run run = {0};

	for (int i = optind; i < argc; i++)
		array_append(
			&project_for(&projects, config_find(argv[i]), flags)->paths,
			argv[i]);
	if (projects.count == 0)
		fail("no path was given\n" TRY_HELP);

	run.report.format = ((Project *) projects.items[0])->options.format;
	run.report.file_count = plan_projects(&projects, argc - optind == 1);
	for (int i = 0; i < projects.count; i++)
		lint_project(&run, projects.items[i]);
	report_end(&run.report);
	return run.failed ? EXIT_FINDINGS : EXIT_SUCCESS;
}
