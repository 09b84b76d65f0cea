/*
 * dump.h
 *		Reading the file given to --schema.
 */
#ifndef IDEMKEY_CLI_DUMP_H
#define IDEMKEY_CLI_DUMP_H

#include "cli/history/history.h"

/* Read a dump, and fail if it is empty or an error.  "-" is standard input. */
extern MigrationFile *read_dump(const char *path);

#endif /* IDEMKEY_CLI_DUMP_H */
