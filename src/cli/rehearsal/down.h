/*
 * down.h
 *		The trial "down": undoing a migration.
 */
#ifndef IDEMKEY_CLI_DOWN_H
#define IDEMKEY_CLI_DOWN_H

#include "cli/rehearsal/trial.h"

/*
 * Call this after a first run that succeeded.  It commits nothing in COPY_WORK.
 */
extern void try_down(Trials *trials);

#endif /* IDEMKEY_CLI_DOWN_H */
