/*
 * database.h
 *		The connection on which we lint: to the user's database or a scratch
 *		server.
 */
#ifndef IDEMKEY_CLI_DATABASE_H
#define IDEMKEY_CLI_DATABASE_H

#include "libpq-fe.h"

#include "cli/options.h"
#include "compat.h"

/*
 * Connect to the user's database, and make SIGINT and SIGTERM cancel queries.
 */
extern PGconn *database_connect(const char *conninfo);

/*
 * Connect to a server that has the linter.  That is the database of --db if
 * possible, and otherwise the scratch server.  If the database of --db lacks
 * the linter, *schema is set to SQL that creates its schema.
 */
extern PGconn *database_open(const Flags *options, char **schema);
extern void database_close(PGconn *connection);

/* Report a failed query, and exit.  "result" may be NULL. */
pg_noreturn extern void database_fail(PGconn *connection,
									  const PGresult *result);

#endif /* IDEMKEY_CLI_DATABASE_H */
