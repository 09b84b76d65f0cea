/*
 * error_names.h
 *		Reading the name of a missing object from the server's message.
 */
#ifndef IDEMKEY_CLI_ERROR_NAMES_H
#define IDEMKEY_CLI_ERROR_NAMES_H

#include "cli/rehearsal/server_error.h"

/* Return the name in an error that says it does not exist, or NULL. */
extern char *missing_name(const ServerError *error);

/* A name's schema, or NULL if it has none; and the rest of it */
extern char *schema_of(const char *name);
extern const char *unqualified(const char *name);

#endif /* IDEMKEY_CLI_ERROR_NAMES_H */
