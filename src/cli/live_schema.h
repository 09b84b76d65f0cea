/*
 * live_schema.h
 *		Reading the schema of a database that cannot run the linter.
 */
#ifndef IDEMKEY_CLI_LIVE_SCHEMA_H
#define IDEMKEY_CLI_LIVE_SCHEMA_H

#include "libpq-fe.h"

/* Return the schema, its search_path and its tables' sizes, as SQL. */
extern char *live_schema_read(PGconn *connection);

#endif /* IDEMKEY_CLI_LIVE_SCHEMA_H */
