/*
 * project.c
 *		From a command line to the files to read, and their options.
 */
#include "postgres_fe.h"

#include "getopt_long.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/config.h"
#include "cli/history/history.h"
#include "cli/history/plan.h"
#include "cli/project.h"
#include "cli/usage.h"

static Project *
project_for(Array *projects, Command command, const char *config,
			const Json *flags)
{
	Project *project;

	for (int i = 0; i < projects->count; i++)
	{
		project = projects->items[i];
		if (paths_equal(config, project->config))
			return project;
	}
	project = pg_malloc0(sizeof(Project));
	project->config = config;
	project->options = options_merge(command, config, flags);
	array_append(projects, project);
	return project;
}

/* False if its paths hold no SQL file */
static bool
plan_project(Project *project, bool skip_others)
{
	const Options *options = &project->options;
	Past past = {options->since, options->schema, options->db != NULL,
				 options->seed};
	Array histories = find_histories(&project->paths, skip_others);

	project->plans = plan_deploys(&histories, &past);
	for (int i = 0; i < project->plans.count; i++)
		project->file_count += plan_count_reported(project->plans.items[i]);
	return histories.count > 0;
}

Array
projects_read(Command command, int argc, char **argv)
{
	const Json *flags = options_read_flags(command, argc, argv);
	Array projects = {0};
	bool found = false;

	for (int i = optind; i < argc; i++)
		array_append(
			&project_for(&projects, command, config_find(argv[i]), flags)
				 ->paths,
			argv[i]);
	if (projects.count == 0)
		fail("no path was given\n" TRY_HELP);

	for (int i = 0; i < projects.count; i++)
		found |= plan_project(projects.items[i], argc - optind > 1);
	if (!found)
		fail("found no SQL file to %s", argv[0]);
	return projects;
}
