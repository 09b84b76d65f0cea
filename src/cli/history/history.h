/*
 * history.h
 *		A migration file, and the history that it belongs to.
 */
#ifndef IDEMKEY_CLI_HISTORY_H
#define IDEMKEY_CLI_HISTORY_H

#include "cli/base/array.h"
#include "cli/base/json.h"
#include "lint/source/runners.h"

/* How a file compares with what is deployed.  If nothing says, it is new. */
typedef enum Standing
{
	STANDING_NEW,
	STANDING_DEPLOYED,
	STANDING_EDITED, /* deployed, and changed since */
	STANDING_DELETED /* deployed, and deleted since */
} Standing;

typedef struct MigrationFile
{
	const char *path; /* absolute; NULL for standard input */
	const char *name; /* for reports: as it was typed, and valid UTF-8 */
	MigrationPath layout;
	const Runner *runner; /* of its folder, if that is known */
	const char *when;	  /* its date in Drizzle's journal, or NULL */
	const char *change;	  /* its name in a Sqitch plan or, with --run, in the
							 version table; or NULL */
	bool is_buffer; /* is its text from standard input, and not the disk? */
	bool
		is_schema; /* does it stand for what was there before the migrations? */
	bool is_dump;  /* is it a schema that a program wrote? */
	bool is_snapshot;
	bool asked_for;
	struct MigrationFile *down; /* the file that undoes it, or NULL */
	int era;					/* number of baselines so far; see deploys.c */

	/* Set by standings_find() */
	Standing standing;
	bool before_start; /* is it among those that --start-after passes over? */
	bool is_late;	   /* does the revision have a file that sorts after it? */
	bool is_applied;   /* has the snapshot's schema had it? */
	const char *deployed_when; /* its date in the deployed journal, or NULL */
	const char *old_name;	   /* if it was deployed under another, or NULL */
	const char *deployed_text; /* of an edited file, or NULL */

	/* Set by faults_find() */
	Array faults;	/* Observations */
	int allowances; /* ALLOWS_LATE and the like */

	/* Set by arrange_deploys() */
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
	const char *folder;	  /* NULL for files that were listed by name */
	const char *plan;	  /* the path of Sqitch's plan, or NULL */
	const Runner *runner; /* NULL if there is no folder */
	const char *why;	  /* a clause on how we know that */
	const char *missing;  /* what the runner needs and lacks, or NULL */
	bool is_recorded;	  /* is it from --run? */
	Array files; /* the forward MigrationFiles, in the order they run */
} History;

extern MigrationFile *migration_file(const char *path, const char *name);

/* Return a file's text, reading it first if that has not been done. */
extern const char *file_text(MigrationFile *file);

extern bool is_flyway_root(const char *folder);

/* Give a file its history's runner, unless that is the plain one. */
extern void history_adopt(const History *history, MigrationFile *file);

/* Return the folder whose history a file belongs to. */
extern const char *history_folder(const MigrationFile *file);

/*
 * Read a file that is in no history.  For "-", read standard input, and call it
 * name_of_input.
 */
extern MigrationFile *read_single_file(const char *path,
									   const char *name_of_input);

#endif /* IDEMKEY_CLI_HISTORY_H */
