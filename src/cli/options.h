/*
 * options.h
 *		The command's flags, laid over those of a configuration file.
 */
#ifndef IDEMKEY_CLI_OPTIONS_H
#define IDEMKEY_CLI_OPTIONS_H

#include "cli/base/json.h"
#include "cli/report/format.h"

typedef enum Command
{
	COMMAND_LINT = 1,
	COMMAND_REHEARSE = 2
} Command;

typedef struct Flags
{
	/* These are NULL unless given. */
	const char *db;
	const char *since;
	const char *schema;
	const char *seed;
	const char *pg_config;
	const char *folder; /* that the configuration is in */

	const Format *format;
	Severity fail_on;
	int timeout;			 /* in seconds */
	bool transaction_is_set; /* to other than "auto" */
	Json *json;				 /* all of them, as idemkey.lint_files() takes it */
} Flags;

/* Returns the flags as a configuration would have them, and leaves optind. */
extern Json *options_read_flags(Command command, int argc, char **argv);

/* config is the path of a configuration file, or NULL. */
extern Flags options_merge(Command command, const char *config,
						   const Json *flags);

#endif /* IDEMKEY_CLI_OPTIONS_H */
