/*
 * sidecar.h
 *		The file beside a migration in which some runners keep its settings.
 */
#ifndef IDEMKEY_CLI_SIDECAR_H
#define IDEMKEY_CLI_SIDECAR_H

#include "cli/history/history.h"

/* "on" or "off" if it says whether to use a transaction, and otherwise NULL */
extern const char *sidecar_transaction(const MigrationFile *file);

#endif /* IDEMKEY_CLI_SIDECAR_H */
