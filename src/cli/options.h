/*
 * options.h
 *		Reading the command's flags, and merging them with a configuration
 *		file.
 */
#ifndef IDEMKEY_CLI_OPTIONS_H
#define IDEMKEY_CLI_OPTIONS_H

#include "cli/base/json.h"
#include "cli/report/format.h"
#include "lint/source/runners.h"

/* This flag is about one run, so a configuration cannot set it. */
#define STDIN_FLAG "stdin-filepath"

typedef enum Command
{
	COMMAND_LINT = 1,
	COMMAND_REHEARSE = 2,
	COMMAND_CHECK = 4,
	COMMAND_SNAPSHOT = 8
} Command;

typedef struct Flags
{
	/* These are NULL unless given. */
	const char *db;
	const char *run;
	const char *run_folder; /* NULL for the working directory */
	const char *since;
	const char *start_after;
	const char *stdin_path;
	const char *schema;
	const char *seed;
	const char *queries;
	const char *pg_config;
	const char *folder; /* the configuration's folder */
	const Runner *runner;

	const Format *format;
	Severity fail_on;
	int timeout;	 /* in seconds, for a statement */
	int run_timeout; /* likewise, for the command of --run */
	bool allow_network;
	bool has_small_rows;
	bool transaction_is_set; /* is it other than "auto"? */
	Json *json;				 /* all options, for idemkey.lint_files() */
} Flags;

/*
 * Parse the flags into the form of a configuration.  optind is left at the
 * paths.
 */
extern Json *options_read_flags(Command command, int argc, char **argv);

/*
 * Apply the flags over the configuration file at "config", which may be NULL.
 */
extern Flags options_merge(Command command, const char *config,
						   const Json *flags);

#endif /* IDEMKEY_CLI_OPTIONS_H */
