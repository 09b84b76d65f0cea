/*
 * rehearse.c
 *		idemkey rehearse: from paths to what their trials observe.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/commands.h"
#include "cli/project.h"
#include "cli/rehearsal/series.h"
#include "cli/report/observation.h"

/* Move the Observations of a series' files to those that are printed. */
static void
take_observations(Array *printed, const Array *series)
{
	for (int i = 0; i < series->count; i++)
	{
		MigrationFile *file = series->items[i];

		observations_arrange(printed, &file->observations);
		file->observations = (Array){0};
	}
}

int
rehearse_main(int argc, char **argv)
{
	Array projects = projects_read(COMMAND_REHEARSE, argc, argv);
	Array printed = {0};

	for (int i = 0; i < projects.count; i++)
	{
		const Project *project = projects.items[i];

		rehearse_series(&project->all_series, &project->options,
						COMMAND_REHEARSE);
		for (int n = 0; n < project->all_series.count; n++)
			take_observations(&printed, project->all_series.items[n]);
	}
	warnings_flush();
	report_rehearsal(((Project *) projects.items[0])->options.format, &printed);
	return rehearsal_has_failed(&printed) ? EXIT_FINDINGS : EXIT_SUCCESS;
}
