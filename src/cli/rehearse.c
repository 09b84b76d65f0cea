/*
 * rehearse.c
 *		idemkey rehearse: from paths to the outcomes of their trials.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/commands.h"
#include "cli/project.h"
#include "cli/rehearsal/series.h"
#include "cli/report/outcome.h"

int
rehearse_main(int argc, char **argv)
{
	Array projects = projects_read(COMMAND_REHEARSE, argc, argv);
	Array outcomes = {0};

	for (int i = 0; i < projects.count; i++)
	{
		const Project *project = projects.items[i];

		rehearse_series(&project->all_series, &project->options,
						COMMAND_REHEARSE, &outcomes);
	}
	report_rehearsal(((Project *) projects.items[0])->options.format,
					 &outcomes);
	return rehearsal_has_failed(&outcomes) ? EXIT_FINDINGS : EXIT_SUCCESS;
}
