/*
 * stage.h
 *		The stage: the database in which migrations are rehearsed.
 */
#ifndef IDEMKEY_CLI_STAGE_H
#define IDEMKEY_CLI_STAGE_H

#include "libpq-fe.h"

/*
 * Set up an empty stage.  Pass scratch_start()'s connection, which is closed.
 */
extern void stage_begin(PGconn *connection);

/*
 * Open a session for a migration.  If fatal_commit is not 0, the session is
 * terminated just before that commit.
 */
extern PGconn *stage_session(int fatal_commit);

/* Open a session for ourselves, with the comparison functions in pg_temp. */
extern PGconn *stage_inspector(void);

/* Run a query that must succeed.  "values" is NULL, or ends with NULL. */
extern PGresult *stage_query(PGconn *inspector, const char *query,
							 const char *const *values);

/*
 * If the error says that a role or a database does not exist, restore a saved
 * state, create that role or rename the database, save the state again, and
 * return true.
 */
extern bool stage_provide(const char *error, int state);

/* The database's name, which stage_provide() may change */
extern const char *stage_database;

#endif /* IDEMKEY_CLI_STAGE_H */
