/*
 * check.c
 *		idemkey check: a rehearsal, and then a lint that is told what it saw.
 */
#include "postgres_fe.h"

#include "cli/base/progress.h"
#include "cli/commands.h"
#include "cli/rehearsal/series.h"

int
check_main(int argc, char **argv)
{
	Array projects = projects_read(COMMAND_CHECK, argc, argv);
	Array outcomes = {0};

	for (int i = 0; i < projects.count; i++)
		rehearse_project(projects.items[i], COMMAND_CHECK, &outcomes);
	progress_clear();
	return lint_projects(&projects);
}
