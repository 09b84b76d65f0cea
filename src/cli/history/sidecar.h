/*
 * sidecar.h
 *		Reading a sidecar: a file beside a migration that holds its settings.
 */
#ifndef IDEMKEY_CLI_SIDECAR_H
#define IDEMKEY_CLI_SIDECAR_H

#include "cli/history/history.h"

/* Return the sidecar's transaction setting, "on" or "off", or NULL if none. */
extern const char *sidecar_transaction(const MigrationFile *file);

#endif /* IDEMKEY_CLI_SIDECAR_H */
