/*
 * check.c
 *		idemkey check: a rehearsal, and then a lint that is told what it saw.
 */
#include "postgres_fe.h"

#include "cli/commands.h"
#include "cli/rehearsal/series.h"

int
check_main(int argc, char **argv)
{
	Array projects = projects_read(COMMAND_CHECK, argc, argv);

	rehearse_projects(&projects, COMMAND_CHECK);
	return lint_projects(&projects);
}
