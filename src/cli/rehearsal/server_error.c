/*
 * server_error.c
 *		An error from the scratch server, and what kind of fault it shows.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/base/escape.h"
#include "cli/base/query.h"
#include "cli/rehearsal/server_error.h"

/* Return a field of an error as valid UTF-8, or an empty string. */
static const char *
field_of(const PGresult *result, int code)
{
	const char *text = PQresultErrorField(result, code);

	return text ? valid_utf8(text) : "";
}

ServerError *
error_of_text(const char *text)
{
	ServerError *error = pg_malloc(sizeof(ServerError));

	*error = (ServerError){text, text, "", "", "", "", "", ""};
	return error;
}

ServerError *
error_read(PGconn *connection, const PGresult *result)
{
	ServerError *error;

	if (PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) == NULL)
	{
		char *message = valid_utf8(PQerrorMessage(connection));

		message[strcspn(message, "\n")] = '\0';
		return error_of_text(message);
	}
	error = error_of_text(valid_utf8(database_message(result)));
	error->message = field_of(result, PG_DIAG_MESSAGE_PRIMARY);
	error->sqlstate = field_of(result, PG_DIAG_SQLSTATE);
	error->context = field_of(result, PG_DIAG_CONTEXT);
	error->query = field_of(result, PG_DIAG_INTERNAL_QUERY);
	error->table = field_of(result, PG_DIAG_TABLE_NAME);
	error->column = field_of(result, PG_DIAG_COLUMN_NAME);
	error->constraint = field_of(result, PG_DIAG_CONSTRAINT_NAME);
	error->position =
		strtoint(field_of(result, *error->query ? PG_DIAG_INTERNAL_POSITION
												: PG_DIAG_STATEMENT_POSITION),
				 NULL, 10);
	return error;
}

bool
error_is(const ServerError *error, const char *sqlstates)
{
	while (error != NULL && *sqlstates != '\0')
	{
		size_t length = strcspn(sqlstates, " ");

		if (strncmp(error->sqlstate, sqlstates, length) == 0)
			return true;
		sqlstates += length + (sqlstates[length] == ' ');
	}
	return false;
}

/*
 * The classes are cardinality, data, constraint, a trigger that meets its own
 * change, WITH CHECK OPTION, a limit such as an index entry's size, and RAISE.
 * A user's function may raise any SQLSTATE, so its context counts too.  And a
 * trigger may read a setting that only the real database has.
 */
bool
error_depends_on_values(const ServerError *error)
{
	const char *raise = strstr(error->context, " at RAISE");

	/* The parser has refused a constant in a function's own text. */
	if (*error->query != '\0' && !error_is_dynamic(error))
		return false;
	return error_is(error, "20 21 22 23 27 44 54000 P0") ||
		   strstr(error->message, "unrecognized configuration parameter") !=
			   NULL ||
		   (raise != NULL &&
			memchr(error->context, '\n', raise - error->context) == NULL);
}

bool
error_is_dynamic(const ServerError *error)
{
	return strstr(error->context, " at EXECUTE") != NULL ||
		   strstr(error->context, " over EXECUTE") != NULL;
}

const char *
error_function(const ServerError *error)
{
	const char *name = strstr(error->context, "SQL function ");

	if (name == NULL)
		return NULL;
	name += strlen("SQL function ");
	name += *name == '"';
	return pnstrdup(name, strcspn(name, "(\"\n"));
}
