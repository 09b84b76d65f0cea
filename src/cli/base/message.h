/*
 * message.h
 *		Errors, warnings and the exit status.
 */
#ifndef IDEMKEY_CLI_MESSAGE_H
#define IDEMKEY_CLI_MESSAGE_H

#include "compat.h"

#define EXIT_FINDINGS 1
#define EXIT_TROUBLE 2

extern void messages_begin(const char *argv0);
extern void warn(const char *format, ...) pg_attribute_printf(1, 2);

/* Print an error and exit.  Any hint follows the message, after a newline. */
pg_noreturn extern void fail(const char *format, ...) pg_attribute_printf(1, 2);

pg_noreturn extern void finish(int status);

#endif /* IDEMKEY_CLI_MESSAGE_H */
