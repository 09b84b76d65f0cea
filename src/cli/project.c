/*
 * project.c
 *		From a command line to the files to read, and their options.
 */
#include "postgres_fe.h"

#include "getopt_long.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/config.h"
#include "cli/history/deploys.h"
#include "cli/history/dump.h"
#include "cli/history/find.h"
#include "cli/project.h"
#include "cli/tool/tool.h"
#include "cli/usage.h"
#include "lint/source/markers.h"

/* Find or add the project of a configuration file, which may be NULL. */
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

/*
 * Does --run apply to the project?  Not if a path is "-": a tool cannot run an
 * editor's buffer, so we read that as SQL.
 */
static bool
runs_tool(const Project *project)
{
	for (int i = 0; i < project->paths.count; i++)
	{
		if (strcmp(project->paths.items[i], "-") != 0)
			continue;
		if (project->options.run && project->options.run_folder == NULL)
			fail("--run takes folders and files, and not standard input");
		return false;
	}
	return project->options.run != NULL;
}

/* Say which runner we take, since that decides many findings. */
static void
say_runner(const History *history, const Flags *options)
{
	if (history->runner != NULL)
		note(psprintf("the runner of \"%s\" is %s, because %s",
					  path_shown(history->folder), history->runner->name,
					  history->why));

	/* Files that were listed by name each go by their own markers. */
	for (int i = 0; !history->runner && !history->is_recorded &&
					!options->runner && i < history->files.count;
		 i++)
	{
		MigrationFile *file = history->files.items[i];
		const char *text = file_text(file);
		const Runner *runner =
			runner_of_markers(text, (int) strlen(text), EVIDENCE_STRONG);

		if (runner != NULL)
			note(psprintf("the runner of \"%s\" is %s, because of its markers",
						  file->name, runner->name));
	}
}

/* Arrange a project's files.  Returns false if its paths hold no SQL file. */
static bool
arrange_project(Project *project, bool skip_others)
{
	const Flags *options = &project->options;
	Search search = {options->stdin_path, options->runner, skip_others,
					 runs_tool(project)};
	Array histories = find_histories(&project->paths, &search);
	MigrationFile *schema = options->schema ? read_dump(options->schema) : NULL;
	Past past = {options->since,
				 options->start_after,
				 schema,
				 schema ? snapshot_read(schema) : NULL,
				 options->db != NULL,
				 options->seed,
				 options->queries};

	project->snapshot = past.snapshot;
	if (options->has_small_rows && !options->db && !past.snapshot &&
		!(schema && strstr(schema->text, "pg_restore_relation_stats")))
		warn(
			"--small-rows has no effect without --db, or a snapshot as --schema");
	if (search.takes_all)
	{
		note("the runner is the command of --run");
		histories = tool_record(options, &histories, &past);
	}
	for (int i = 0; i < histories.count; i++)
		say_runner(histories.items[i], options);
	project->all_series = arrange_deploys(&histories, &past);
	for (int i = 0; i < project->all_series.count; i++)
		project->file_count +=
			series_count_reported(project->all_series.items[i]);
	return histories.count > 0;
}

/* List the paths of a command line.  --stdin-filepath implies "-". */
static Array
list_paths(int argc, char **argv, bool reads_input)
{
	Array paths = {0};

	for (int i = optind; i < argc; i++)
		if (!reads_input || strcmp(argv[i], "-") != 0)
			array_append(&paths, argv[i]);
	if (reads_input)
		array_append(&paths, "-");
	if (paths.count == 0)
		fail("no path was given\n" TRY_HELP);
	return paths;
}

Array
projects_read(Command command, int argc, char **argv)
{
	const Json *flags = options_read_flags(command, argc, argv);
	const Json *input = json_get(flags, STDIN_FLAG);
	Array paths = list_paths(argc, argv, input != NULL);
	Array projects = {0};
	bool found = false;

	for (int i = 0; i < paths.count; i++)
	{
		const char *config =
			config_find(paths.items[i], input ? input->text : NULL);

		array_append(&project_for(&projects, command, config, flags)->paths,
					 paths.items[i]);
	}
	for (int i = 0; i < projects.count; i++)
		found |= arrange_project(projects.items[i], paths.count > 1);
	if (!found)
		fail(
			"found no SQL file to %s\n"
			"For migrations in code, give --run the command that applies them.",
			argv[0]);
	return projects;
}
