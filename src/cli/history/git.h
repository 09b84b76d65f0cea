/*
 * git.h
 *		Asking git which migrations a revision had.
 */
#ifndef IDEMKEY_CLI_GIT_H
#define IDEMKEY_CLI_GIT_H

#include "cli/history/history.h"

typedef struct Revision Revision;

/* One revision, and its comparisons with the folders that were asked about */
typedef struct Revisions
{
	const char *name;
	Array opened;
} Revisions;

/* Compare a folder, including its subfolders, with the revision. */
extern Revision *revision_of(Revisions *revisions, const char *folder);

/* Is a file new, deployed or edited?  This also sets its old_name. */
extern Standing revision_standing(Revision *revision, MigrationFile *file);

/* Has this branch deleted a file of the folder since it left the revision? */
extern bool revision_has_deleted(Revision *revision, const char *path);

/* The revision's text of a file in the folder or beside it, or NULL */
extern char *revision_text(const Revision *revision, const char *path);

/*
 * Return the revision's migrations that are not on disk, as MigrationFiles with
 * their text.  First call revision_standing() for every file of the folder.
 */
extern Array revision_absent(Revision *revision);

/*
 * Run git in a folder, and return whether it succeeds. "arguments" ends with
 * NULL.
 */
extern bool git_succeeds(const char *folder, const char *const *arguments);

#endif /* IDEMKEY_CLI_GIT_H */
