/*
 * query.c
 *		Running a query, and reading its result.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/base/query.h"

/*
 * Discard a notice.  The parser's notices do not name a file, and those that
 * matter are also reported as findings.
 */
void
ignore_notice(void *arg, const char *message)
{
}

/* Is the result an error whose SQLSTATE starts with "prefix"? */
bool
result_has_sqlstate(const PGresult *result, const char *prefix)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return sqlstate && strncmp(sqlstate, prefix, strlen(prefix)) == 0;
}

char *
database_value(PGconn *connection, const char *query, const char *const *values)
{
	PGresult *result = database_query(connection, query, values);
	char *value = pg_strdup(PQgetvalue(result, 0, 0));

	PQclear(result);
	return value;
}

const char *
result_text(const PGresult *result, int row, int column)
{
	return PQgetisnull(result, row, column) ? NULL
											: PQgetvalue(result, row, column);
}

/* Add a field of an error to some text, on a line of its own. */
char *
result_add_field(char *text, const PGresult *result, int field)
{
	const char *line = PQresultErrorField(result, field);

	return line ? psprintf("%s\n%s", text, line) : text;
}

char *
database_message(const PGresult *result)
{
	char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	message = result_add_field(message, result, PG_DIAG_MESSAGE_DETAIL);
	return result_add_field(message, result, PG_DIAG_MESSAGE_HINT);
}

PGresult *
query_send(PGconn *connection, const char *query, const char *const *values)
{
	int count = 0;

	while (values != NULL && values[count] != NULL)
		count++;
	return count == 0 ? PQexec(connection, query)
					  : PQexecParams(connection, query, count, NULL, values,
									 NULL, NULL, 0);
}

PGresult *
database_query(PGconn *connection, const char *query, const char *const *values)
{
	PGresult *result = query_send(connection, query, values);

	if (PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) != NULL)
		fail("%s", database_message(result));
	if (PQresultStatus(result) == PGRES_FATAL_ERROR)
		fail("lost the scratch server: %s", PQerrorMessage(connection));
	return result;
}
