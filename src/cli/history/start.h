/*
 * start.h
 *		--start-after: passing over the files up to a version.
 */
#ifndef IDEMKEY_CLI_START_H
#define IDEMKEY_CLI_START_H

#include "cli/history/history.h"

/*
 * Set before_start in the files up to a version, which may also be given as a
 * file's name or a Sqitch change.
 */
extern void start_mark(const History *history, const char *version);

#endif /* IDEMKEY_CLI_START_H */
