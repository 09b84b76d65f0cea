/*
 * server.h
 *		A private PostgreSQL server that lasts no longer than the command.
 */
#ifndef IDEMKEY_CLI_SERVER_H
#define IDEMKEY_CLI_SERVER_H

#include "libpq-fe.h"

#include "cli/scratch/network.h"
#include "cli/scratch/pool.h"

#define SUPERUSER "postgres"

/*
 * Returns a superuser's connection to a UTF8 database that has the extension
 * and nothing else.  The database is kept for later runs, so leave it as it is.
 * pg_config may be NULL.  There is one scratch server at a time.
 */
extern PGconn *scratch_start(const char *pg_config);

/* Claim a slot that has a cluster, without starting it. */
extern void scratch_claim(const char *pg_config);

/* Replace the slot's cluster with a new one, which is left stopped. */
extern void scratch_remake(void);

/*
 * Open another connection; the caller checks its status.  options may be NULL.
 */
extern PGconn *scratch_connect(const char *database, const char *options);

/*
 * From its next launch until scratch_stop(), keep the server from connecting to
 * any other server.
 */
extern void scratch_isolate(void);

/* Where the server that was last launched listens */
extern ScratchAddress scratch_address(void);

/* These let a rehearsal run the server on another data directory. */
extern const Slot *scratch_slot(void);
extern void scratch_halt(int signal_number);
extern void scratch_launch(const char *data);

/*
 * Like scratch_launch(), with a port and more arguments, which end with NULL.
 */
extern void scratch_launch_with(const char *data, const char *port,
								const char *const *settings);

/*
 * Remove the PG* variables from the environment, and return the old
 * environment.  The variables are meant for the user's own databases, but libpq
 * and the server would read them.
 */
extern char **hide_pg_variables(void);

/* Make the next run create a new cluster. */
extern void scratch_distrust(void);

extern void scratch_stop(void);

#endif /* IDEMKEY_CLI_SERVER_H */
