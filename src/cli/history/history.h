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
	int era; /* counts the baselines so far that restate earlier files */

	/* Set by arrange_deploys() */
	FileRole role;
	int deploy;
	bool edited;   /* since it was deployed */
	bool reported; /* its findings are wanted */
	char *text;
	const char *transaction; /* "on" or "off" if its sidecar says, or NULL */
} MigrationFile;

typedef struct History
{
	const char *folder; /* NULL for files that are only a list */
	Array files;		/* the forward MigrationFiles, in the order they run */
} History;

extern MigrationFile *migration_file(const char *path, const char *name);
extern const char *history_folder(const MigrationFile *file);

/*
 * An Array of History.  "-" is standard input.  With skip_others, a file that
 * is named as something other than SQL is left out, as a shell's "*" needs.
 */
extern Array find_histories(const Array *paths, bool skip_others);

#endif /* IDEMKEY_CLI_HISTORY_H */
