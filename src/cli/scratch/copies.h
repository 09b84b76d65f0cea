/*
 * copies.h
 *		Copies of the scratch cluster: a live one to run, and saved states to
 *		restore.
 */
#ifndef IDEMKEY_CLI_COPIES_H
#define IDEMKEY_CLI_COPIES_H

#include "libpq-fe.h"

/* Call this after scratch_start().  From then on, only copies are run. */
extern void copies_begin(void);
extern void copies_end(void);

/* A state is identified by a small number.  Close all connections first. */
extern void copies_save(int state);
extern void copies_restore(int state);

/* Starts the server if need be.  settings are as in PGOPTIONS. */
extern PGconn *copies_connect(const char *database, const char *settings);

#endif /* IDEMKEY_CLI_COPIES_H */
