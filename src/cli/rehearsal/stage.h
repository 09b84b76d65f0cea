/*
 * stage.h
 *		The database in which migrations are rehearsed.
 */
#ifndef IDEMKEY_CLI_STAGE_H
#define IDEMKEY_CLI_STAGE_H

#include "libpq-fe.h"

/* After scratch_start(), whose connection this closes.  It begins empty. */
extern void stage_begin(PGconn *connection);

/* A migration's session, which ends just before that commit unless it is 0 */
extern PGconn *stage_session(int fatal_commit);

/* Our own, with the functions that compare in pg_temp */
extern PGconn *stage_inspector(void);

/* A query of ours, which must succeed.  Any values end with NULL. */
extern PGresult *stage_query(PGconn *inspector, const char *query,
							 const char *const *values);

/*
 * If the error is for want of a role or a database's name, go back to a saved
 * state, add that to it, and return true.
 */
extern bool stage_provide(const char *error, int state);

/* Its name, which stage_provide() may change */
extern const char *stage_database;

#endif /* IDEMKEY_CLI_STAGE_H */
