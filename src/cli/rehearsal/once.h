/*
 * once.h
 *		The trial "once": running a migration for the first time.
 */
#ifndef IDEMKEY_CLI_ONCE_H
#define IDEMKEY_CLI_ONCE_H

#include "cli/rehearsal/trial.h"

/* Run the migration in COPY_WORK, and set trials->once. */
extern void try_once(Trials *trials);

/*
 * Observe what a run that went to its end did to each table.  Call this after
 * try_again(), which may show that a statement was not idle.
 */
extern void observe_once(const Trials *trials);

#endif /* IDEMKEY_CLI_ONCE_H */
