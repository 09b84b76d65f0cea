/*
 * arguments.h
 *		Building the JSON arguments of idemkey.lint_files().
 */
#ifndef IDEMKEY_CLI_ARGUMENTS_H
#define IDEMKEY_CLI_ARGUMENTS_H

#include "cli/history/history.h"
#include "cli/options.h"

extern char *server_name(const MigrationFile *file, const Flags *options);

/* One element of the array of files */
extern void append_file(StringInfo out, const MigrationFile *file,
						const char *name, const Flags *options);

#endif /* IDEMKEY_CLI_ARGUMENTS_H */
