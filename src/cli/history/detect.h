/*
 * detect.h
 *		Finding the runner of a folder whose file names do not show it.
 */
#ifndef IDEMKEY_CLI_DETECT_H
#define IDEMKEY_CLI_DETECT_H

#include "cli/history/history.h"

/* NULL if the folder shows no more than the names of its files do */
extern const Runner *detect_runner(const History *history);

#endif /* IDEMKEY_CLI_DETECT_H */
