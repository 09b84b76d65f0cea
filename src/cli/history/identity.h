/*
 * identity.h
 *		Which files a runner takes for migrations, and how it tells them apart.
 */
#ifndef IDEMKEY_CLI_IDENTITY_H
#define IDEMKEY_CLI_IDENTITY_H

#include "cli/history/history.h"

/*
 * Return the key under which a runner notes a migration, or NULL if the file
 * has none.  Two files with equal keys are one migration to it.
 */
extern char *identity_of(const Runner *runner, const MigrationPath *file);

/* Bring a version from a runner's table into the form of identity_of(). */
extern char *identity_of_version(const Runner *runner, const char *version);

/* Is the file named as its runner requires?  True if we do not know. */
extern bool is_picked_up(const MigrationFile *file);

/* Was the file probably meant as a migration, whatever its runner thinks? */
extern bool looks_like_migration(MigrationFile *file);

/* Has a file another beside it that is its folder's migration, as in Prisma? */
extern bool is_beside_migration(const MigrationFile *file);

#endif /* IDEMKEY_CLI_IDENTITY_H */
