/*
 * check.c
 *		idemkey check: a rehearsal, and then a lint that is told what it saw.
 */
#include "postgres_fe.h"

#include "cli/commands.h"
#include "cli/project.h"
#include "cli/rehearsal/series.h"

int
check_main(int argc, char **argv)
{
	Array projects = projects_read(COMMAND_CHECK, argc, argv);

	for (int i = 0; i < projects.count; i++)
	{
		const Project *project = projects.items[i];

		rehearse_series(&project->all_series, &project->options, COMMAND_CHECK);
	}
	return lint_projects(&projects);
}
