/*
 * server_error.h
 *		An error from the scratch server, and what kind of fault it shows.
 */
#ifndef IDEMKEY_CLI_SERVER_ERROR_H
#define IDEMKEY_CLI_SERVER_ERROR_H

#include "libpq-fe.h"

#define NOT_NULL_VIOLATION "23502"
#define FOREIGN_KEY_VIOLATION "23503"
#define UNIQUE_VIOLATION "23505"
#define CHECK_VIOLATION "23514"
#define LEFT_THE_SERVER "38003" /* from a fence */
#define UNDEFINED_SCHEMA "3F000"
#define INSUFFICIENT_PRIVILEGE "42501"
#define SYNTAX_ERROR "42601"
#define UNDEFINED_COLUMN "42703"
#define UNDEFINED_OBJECT "42704"
#define UNDEFINED_FUNCTION "42883"
#define UNDEFINED_TABLE "42P01"
#define INDETERMINATE_DATATYPE "42P18"
#define NO_DATA_FOUND "P0002"

/* All of these are valid UTF-8, and empty if the error lacks them. */
typedef struct ServerError
{
	const char *text;	 /* the message, with its detail and hint */
	const char *message; /* without them */
	const char *sqlstate;
	const char *context;
	const char *query; /* the statement within a function that failed */
	const char *table;
	const char *column;
	const char *constraint;
	int position; /* from 1, in "query" or else the statement; or 0 */
} ServerError;

/* If the result is NULL or has no message, describe the connection's error. */
extern ServerError *error_read(PGconn *connection, const PGresult *result);

/* Make an error that did not come from the server. */
extern ServerError *error_of_text(const char *text);

/* "sqlstates" are SQLSTATEs, or their classes, with spaces between. */
extern bool error_is(const ServerError *error, const char *sqlstates);

/* Might the statement succeed if the rows had other values? */
extern bool error_depends_on_values(const ServerError *error);

/* Is it from a statement that a function put together, and ran by EXECUTE? */
extern bool error_is_dynamic(const ServerError *error);

/* Return the innermost function in an error's context, or NULL. */
extern const char *error_function(const ServerError *error);

#endif /* IDEMKEY_CLI_SERVER_ERROR_H */
