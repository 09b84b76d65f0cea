/*
 * copies.h
 *		Copies of the scratch cluster: one to run, and states to go back to.
 */
#ifndef IDEMKEY_CLI_COPIES_H
#define IDEMKEY_CLI_COPIES_H

#include "libpq-fe.h"

/* After scratch_start().  The cached cluster is not run again. */
extern void copies_begin(void);
extern void copies_end(void);

/* A state is any small number.  Close all connections first. */
extern void copies_save(int state);
extern void copies_restore(int state);

/* Starts the server if need be.  settings are as in PGOPTIONS. */
extern PGconn *copies_connect(const char *database, const char *settings);

#endif /* IDEMKEY_CLI_COPIES_H */
