/*
 * history.h
 *		Finding the migrations that paths stand for, and those around them.
 */
#ifndef IDEMKEY_CLI_HISTORY_H
#define IDEMKEY_CLI_HISTORY_H

#include "cli/base/array.h"
#include "lint/source/runners.h"

typedef struct MigrationFile
{
	const char *path; /* absolute; NULL for standard input */
	const char *name; /* for reports: as it was typed, and valid UTF-8 */
	MigrationPath layout;
	bool asked_for;
	struct MigrationFile *down; /* the file that undoes it, or NULL */
	int era;					/* number of baselines so far; see deploys.c */

	/* Set by arrange_deploys() */
	FileRole role;
	int deploy;
	bool edited;   /* changed since it was deployed? */
	bool reported; /* are its findings wanted? */
	char *text;
	const char *transaction; /* "on" or "off" if its sidecar says, or NULL */
} MigrationFile;

typedef struct History
{
	const char *folder; /* NULL for files that were listed by name */
	Array files;		/* the forward MigrationFiles, in the order they run */
} History;

extern MigrationFile *migration_file(const char *path, const char *name);
extern const char *history_folder(const MigrationFile *file);

/*
 * Return an Array of History.  "-" is standard input.  With skip_others we
 * leave out files whose extension is not SQL's, which a shell's "*" may have
 * matched.
 */
extern Array find_histories(const Array *paths, bool skip_others);

#endif /* IDEMKEY_CLI_HISTORY_H */
