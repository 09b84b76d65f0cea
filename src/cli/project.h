/*
 * project.h
 *		From a command line to the files to read, and their options.
 */
#ifndef IDEMKEY_CLI_PROJECT_H
#define IDEMKEY_CLI_PROJECT_H

#include "cli/history/snapshot.h"
#include "cli/options.h"

/* The paths that one configuration governs */
typedef struct Project
{
	const char *config; /* may be NULL */
	Flags options;
	const Snapshot *snapshot; /* NULL unless --schema is one */
	Array paths;
	Array all_series; /* the result of arrange_deploys() */
	int file_count;	  /* files whose findings we report */
} Project;

/*
 * Parse a command line into an Array of at least one Project.  We read every
 * file now, so that an unreadable one cannot cut a report short.
 */
extern Array projects_read(Command command, int argc, char **argv);

#endif /* IDEMKEY_CLI_PROJECT_H */
