/*
 * query.h
 *		Running a query, and reading its result.
 */
#ifndef IDEMKEY_CLI_QUERY_H
#define IDEMKEY_CLI_QUERY_H

#include "libpq-fe.h"

/* Run a query.  "values" is NULL, or ends with NULL. */
extern PGresult *query_send(PGconn *connection, const char *query,
							const char *const *values);

/* Likewise, for a query that must succeed */
extern PGresult *database_query(PGconn *connection, const char *query,
								const char *const *values);

/* Run such a query, and return a copy of its first value. */
extern char *database_value(PGconn *connection, const char *query,
							const char *const *values);

extern char *result_add_field(char *text, const PGresult *result, int field);

/* Return an error's message, with any detail and hint on further lines. */
extern char *database_message(const PGresult *result);

extern void ignore_notice(void *arg, const char *message);
extern bool result_has_sqlstate(const PGresult *result, const char *prefix);

/* Return a value of a result, or NULL if the value is SQL NULL. */
extern const char *result_text(const PGresult *result, int row, int column);

#endif /* IDEMKEY_CLI_QUERY_H */
