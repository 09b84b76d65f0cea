/*
 * again.h
 *		The trial "again": running a migration a second time.
 */
#ifndef IDEMKEY_CLI_AGAIN_H
#define IDEMKEY_CLI_AGAIN_H

#include "cli/rehearsal/trial.h"

/*
 * Call this after a first run that succeeded.  It commits nothing in COPY_WORK.
 */
extern void try_again(Trials *trials);

#endif /* IDEMKEY_CLI_AGAIN_H */
