/*
 * project.h
 *		From a command line to the files to read, and their options.
 */
#ifndef IDEMKEY_CLI_PROJECT_H
#define IDEMKEY_CLI_PROJECT_H

#include "cli/options.h"

/* The paths that one configuration governs */
typedef struct Project
{
	const char *config; /* may be NULL */
	Flags options;
	Array paths;
	Array all_series; /* an Array of MigrationFiles for each history */
	int file_count;	  /* that are to be reported on */
} Project;

/*
 * An Array of at least one Project.  Everything is read now, so that a bad file
 * leaves no half of a report.
 */
extern Array projects_read(Command command, int argc, char **argv);

#endif /* IDEMKEY_CLI_PROJECT_H */
