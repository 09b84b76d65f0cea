/*
 * files.h
 *		The files of a run, and their grouping into deploys.
 */
#ifndef IDEMKEY_ENGINE_FILES_H
#define IDEMKEY_ENGINE_FILES_H

#include "lint/engine/options.h"

typedef struct LintFile
{
	const char *name; /* may be NULL */
	const char *text; /* not terminated */
	int length;
	FileRole role;
	const char *deploy; /* NULL for a deploy of its own */
	bool edited;
	bool has_transaction;
	TransactionSetting transaction;
	const Runner *runner; /* of its folder; may be NULL */
	int allowances;
	bool was_run;
	List *observed;
	bool is_recorded;
	bool is_unseen; /* under --run, did the tool skip it? */
	List *recorded;

	int position;
	MigrationPath path;
	bool has_down_file;
	const char *newer; /* a deployed file that has a higher version, or NULL */
} LintFile;

/* Both give a List of deploys, each a List of LintFiles. */
extern List *files_of_script(const text *script, const char *name);
extern List *files_read(Jsonb *jsonb, const Options *options);

extern void file_open(const LintFile *file, const Options *options,
					  Script *script, RuleSet *ignored);

#endif /* IDEMKEY_ENGINE_FILES_H */
