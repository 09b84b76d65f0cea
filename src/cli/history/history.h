/*
 * history.h
 *		A migration file, and the history that it belongs to.
 */
#ifndef IDEMKEY_CLI_HISTORY_H
#define IDEMKEY_CLI_HISTORY_H

#include "cli/base/array.h"
#include "cli/base/json.h"
#include "lint/source/runners.h"

typedef struct MigrationFile
{
	const char *path; /* absolute; NULL for standard input */
	const char *name; /* for reports: as it was typed, and valid UTF-8 */
	MigrationPath layout;
	const Runner *runner; /* of its folder, if its name does not show it */
	const char *change;	  /* its name in a Sqitch plan or, with --run, in the
							 version table; or NULL */
	bool is_buffer; /* is its text from standard input, and not the disk? */
	bool
		is_schema; /* does it stand for what was there before the migrations? */
	bool asked_for;
	struct MigrationFile *down; /* the file that undoes it, or NULL */
	int era;					/* number of baselines so far; see deploys.c */

	/* Set by arrange_deploys() */
	bool before_start; /* is it among those that --start-after passes over? */
	FileRole role;
	int deploy;
	bool edited;   /* changed since it was deployed? */
	bool reported; /* are its findings wanted? */
	char *text;
	const char *script; /* what the linter gets, if that is not all the text */
	const char *transaction; /* "on" or "off" if its sidecar says, or NULL */

	/*
	 * With --run, the statements that the tool sent, or JSON null if it was not
	 * run
	 */
	Json *recorded;
	bool
		has_work; /* is any of them more than a setting or a BEGIN or COMMIT? */

	Array observations; /* of its trials; empty if it had none */
} MigrationFile;

typedef struct History
{
	const char *folder; /* NULL for files that were listed by name */
	const char *plan;	/* the path of Sqitch's plan, or NULL */
	Array files;		/* the forward MigrationFiles, in the order they run */
} History;

extern MigrationFile *migration_file(const char *path, const char *name);
extern bool is_flyway_root(const char *folder);

/* Return the folder whose history a file belongs to. */
extern const char *history_folder(const MigrationFile *file);

/*
 * Read a file that is in no history.  For "-", read standard input, and call it
 * name_of_input.
 */
extern MigrationFile *read_single_file(const char *path,
									   const char *name_of_input);

#endif /* IDEMKEY_CLI_HISTORY_H */
