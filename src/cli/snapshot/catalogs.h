/*
 * catalogs.h
 *		Reading the schema of the user's database, as any role.
 */
#ifndef IDEMKEY_CLI_CATALOGS_H
#define IDEMKEY_CLI_CATALOGS_H

#include "libpq-fe.h"

/*
 * Begin a read-only transaction, and return SQL that creates the schema.  With
 * "only_to_lint", that SQL tells the linter more, and cannot be run.
 */
extern char *catalogs_read(PGconn *connection, bool only_to_lint);

/*
 * Run a query in that transaction, or exit. "values" is as for query_send().
 */
extern PGresult *catalogs_query(PGconn *connection, const char *query,
								const char *const *values);

#endif /* IDEMKEY_CLI_CATALOGS_H */
