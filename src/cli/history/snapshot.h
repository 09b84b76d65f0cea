/*
 * snapshot.h
 *		Reading what a snapshot says besides its schema.
 */
#ifndef IDEMKEY_CLI_HISTORY_SNAPSHOT_H
#define IDEMKEY_CLI_HISTORY_SNAPSHOT_H

#include "cli/history/history.h"

/* A table in which a runner has noted what it has applied */
typedef struct VersionTable
{
	const Runner *runner; /* NULL for a tool that only --run can check */
	const char *name;
	Json *rows;	 /* an array of objects */
	Array taken; /* the keys that a history has matched, sorted */
} VersionTable;

typedef struct Snapshot
{
	MigrationFile *file;
	Array version_tables;
	bool has_tables;	  /* has the database any? */
	StringInfoData sizes; /* statements that tell the linter their sizes */
} Snapshot;

/* Read a schema's snapshot, and warn if it is old.  NULL if it is not one. */
extern Snapshot *snapshot_read(MigrationFile *schema);

/* Return SQL that puts the rows of the version tables back. */
extern char *snapshot_version_rows(const Snapshot *snapshot);

#endif /* IDEMKEY_CLI_HISTORY_SNAPSHOT_H */
