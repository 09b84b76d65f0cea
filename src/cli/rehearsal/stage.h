/*
 * stage.h
 *		The stage: the database in which migrations are rehearsed.
 *
 * Each session is on the selected copy.  End it with copies_disconnect().
 */
#ifndef IDEMKEY_CLI_STAGE_H
#define IDEMKEY_CLI_STAGE_H

#include "cli/options.h"
#include "cli/rehearsal/copies.h"

/* For stage_session(): do not watch it, and let it change the whole cluster. */
#define UNWATCHED (-1)

/* Start the scratch server on a new stage, which still has the linter. */
extern PGconn *stage_open(const Flags *options);

/* Empty the stage.  Pass stage_open()'s connection, which is closed. */
extern void stage_begin(PGconn *connection);

/*
 * Open a session for a migration.  If fatal_commit is above 0, the session is
 * terminated just before that commit.
 */
extern PGconn *stage_session(int fatal_commit);

/*
 * Return the session for statements that we make up, with a client's settings.
 * It is kept open, since a new session takes long to load the catalogs.
 */
extern PGconn *stage_client(void);

/* Call this once a dump of the schema is loaded. */
extern void stage_finish_dump(void);

/* Open a session in which to create stand-ins. */
extern PGconn *stage_administrator(void);

/* Give a session the comparison functions, until its transaction ends. */
extern void stage_lend_functions(PGconn *session);

/* Open a session for ourselves, with the comparison functions in pg_temp. */
extern PGconn *stage_inspector(void);

#endif /* IDEMKEY_CLI_STAGE_H */
