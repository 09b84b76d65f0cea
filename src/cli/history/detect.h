/*
 * detect.h
 *		Finding the runner of a folder.
 */
#ifndef IDEMKEY_CLI_DETECT_H
#define IDEMKEY_CLI_DETECT_H

#include "cli/history/history.h"

/*
 * Return the runner of a history, whose files must be sorted, and set *why to a
 * clause that says how we know.  If nothing shows it, that is the plain runner.
 */
extern const Runner *detect_runner(const History *history, const char **why);

/* Return the start of a file.  It is empty for one that cannot be read. */
extern const char *file_head(const MigrationFile *file);

#endif /* IDEMKEY_CLI_DETECT_H */
