/*
 * git.h
 *		Asking git which migrations a revision had.
 */
#ifndef IDEMKEY_CLI_GIT_H
#define IDEMKEY_CLI_GIT_H

#include "cli/history/history.h"

typedef enum Standing
{
	STANDING_NEW,
	STANDING_DEPLOYED,
	STANDING_EDITED /* deployed, but not as it is now */
} Standing;

typedef struct Revision Revision;

/* How a folder, and those below it, differ from the revision of that name */
extern Revision *revision_open(const char *name, const char *folder);

extern Standing revision_standing(Revision *revision,
								  const MigrationFile *file);

/* To be called once every file of the folder has been asked about */
extern void revision_warn_of_missing(const Revision *revision);

#endif /* IDEMKEY_CLI_GIT_H */
