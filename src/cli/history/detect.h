/*
 * detect.h
 *		Finding the runner of a folder whose file names do not show it.
 */
#ifndef IDEMKEY_CLI_DETECT_H
#define IDEMKEY_CLI_DETECT_H

#include "cli/history/history.h"

/*
 * Return the runner that a folder's contents identify, or NULL if they tell us
 * no more than the files' names do.
 */
extern const Runner *detect_runner(const History *history);

#endif /* IDEMKEY_CLI_DETECT_H */
