/*
 * query_file.h
 *		Reading the application's statements from the file of --queries.
 */
#ifndef IDEMKEY_CLI_QUERY_FILE_H
#define IDEMKEY_CLI_QUERY_FILE_H

#include "cli/rehearsal/script.h"

typedef struct AppQuery
{
	const char *place; /* its file, and its line or row */
	const char *text;
} AppQuery;

/* Return an Array of AppQuery.  The connection is to the linter's database. */
extern Array query_file_read(PGconn *connection, const Flags *options,
							 MigrationFile *file);

#endif /* IDEMKEY_CLI_QUERY_FILE_H */
