/*
 * crash.h
 *		The trial "crash": stopping a migration, and running it again.
 */
#ifndef IDEMKEY_CLI_CRASH_H
#define IDEMKEY_CLI_CRASH_H

#include "cli/rehearsal/trial.h"

/*
 * Call this after a first run that succeeded.  It commits nothing in COPY_WORK.
 */
extern void try_crashes(Trials *trials);

#endif /* IDEMKEY_CLI_CRASH_H */
