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
 * Connect to a server that has the linter.  If the database of --db has none,
 * that is the scratch server, and *schema is set to the database's schema.
 */
extern PGconn *database_open(const Flags *options, char **schema);
extern void database_close(PGconn *connection);

/* Run a query that must succeed.  "values" is NULL, or ends with NULL. */
extern PGresult *database_query(PGconn *connection, const char *query,
								const char *const *values);

/* Report a failed query, and exit.  "result" may be NULL. */
pg_noreturn extern void database_fail(PGconn *connection,
									  const PGresult *result);

/* The message, and then any detail and hint on lines of their own */
extern char *database_message(const PGresult *result);

extern void ignore_notice(void *arg, const char *message);
extern bool result_has_state(const PGresult *result, const char *prefix);

/* NULL for SQL NULL */
extern const char *result_text(const PGresult *result, int row, int column);

#endif /* IDEMKEY_CLI_DATABASE_H */
