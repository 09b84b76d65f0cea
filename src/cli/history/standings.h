/*
 * standings.h
 *		Finding which of a history's files are deployed.
 */
#ifndef IDEMKEY_CLI_STANDINGS_H
#define IDEMKEY_CLI_STANDINGS_H

#include "cli/history/snapshot.h"

/* What is known of the schema, beyond the histories' own files */
typedef struct Past
{
	const char *since;		 /* the deployed revision, or NULL */
	const char *start_after; /* the last version to take as deployed, or NULL */
	MigrationFile *schema;	 /* a dump or a snapshot, or NULL */
	const Snapshot *snapshot; /* what that says, if it is a snapshot */
	bool in_database;	 /* --db was given, so earlier files are not needed */
	const char *seed;	 /* the path of sample data, or NULL */
	const char *queries; /* the path of the application's statements, or NULL */
} Past;

/*
 * Set each file's standing, before_start and is_applied.  This adds the files
 * that the deployed revision has and the disk lacks.
 */
extern void standings_find(History *history, const Past *past);

#endif /* IDEMKEY_CLI_STANDINGS_H */
