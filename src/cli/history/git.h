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
	STANDING_EDITED /* deployed, and changed since */
} Standing;

typedef struct Revision Revision;

/* One revision, and its comparisons with the folders that were asked about */
typedef struct Revisions
{
	const char *name;
	Array opened;
} Revisions;

/* Compare a folder, including its subfolders, with the revision. */
extern Revision *revision_of(Revisions *revisions, const char *folder);

extern Standing revision_standing(Revision *revision,
								  const MigrationFile *file);

/* The revision's text of a file in the folder or beside it, or NULL */
extern char *revision_text(const Revision *revision, const char *path);

/*
 * Warn of the revision's migrations that are no longer on disk.  First call
 * revision_standing() for every file of the folder.
 */
extern void revision_warn_of_missing(const Revision *revision);

#endif /* IDEMKEY_CLI_GIT_H */
