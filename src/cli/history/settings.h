/*
 * settings.h
 *		Finding whether a project changes one of its runner's defaults.
 */
#ifndef IDEMKEY_CLI_SETTINGS_H
#define IDEMKEY_CLI_SETTINGS_H

#include "cli/history/history.h"

/* Does the project have this setting of a Runner's?  It may be NULL. */
extern bool project_sets(const History *history, const char *pattern);

/* Return a file's ALLOWS_CONCURRENTLY or FORBIDS_CONCURRENTLY, or else 0. */
extern int lock_allowances(const History *history, MigrationFile *file);

#endif /* IDEMKEY_CLI_SETTINGS_H */
