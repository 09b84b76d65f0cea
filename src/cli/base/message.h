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

/* Print a line on standard error that is no warning. */
extern void note(const char *message);

/* Print a warning, unless the same one has been printed. */
extern void warn(const char *format, ...) pg_attribute_printf(1, 2);

/*
 * Keep a warning that a run may have many of.  "name" is its topic.  Of each
 * topic we print the first in full, and only the subjects of the others.  That
 * happens in warnings_flush(), or at the exit.
 */
extern void warn_about(const char *name, const char *subject,
					   const char *message);
extern void warnings_flush(void);

/* Print an error and exit.  Any hint follows the message, after a newline. */
pg_noreturn extern void fail(const char *format, ...) pg_attribute_printf(1, 2);

pg_noreturn extern void finish(int status);

#endif /* IDEMKEY_CLI_MESSAGE_H */
