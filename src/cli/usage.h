/*
 * usage.h
 *		The output of --help and --version.
 */
#ifndef IDEMKEY_CLI_USAGE_H
#define IDEMKEY_CLI_USAGE_H

#include "compat.h"

#define TRY_HELP "Try \"idemkey --help\" for more information."

pg_noreturn extern void show_help(void);
pg_noreturn extern void show_version(void);

#endif /* IDEMKEY_CLI_USAGE_H */
