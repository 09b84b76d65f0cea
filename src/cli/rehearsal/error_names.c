/*
 * error_names.c
 *		Reading the name of a missing object from the server's message.
 *
 * No field of an error has that name, but the scratch server's messages are
 * always in English.
 */
#include "postgres_fe.h"

#include "cli/rehearsal/error_names.h"

char *
missing_name(const ServerError *error)
{
	const char *message = error->message;
	const char *quote = strchr(message, '"');
	const char *end;

	if (strstr(message, " does not exist") == NULL)
		return NULL;
	if (error_is(error, UNDEFINED_FUNCTION) &&
		(end = strchr(message, '(')) != NULL)
		message = strchr(message, ' ') + 1;
	else if (quote != NULL && (end = strstr(quote + 1, "\" ")) != NULL)
		message = quote + 1;
	else
		return NULL;
	return end > message ? pnstrdup(message, end - message) : NULL;
}

char *
schema_of(const char *name)
{
	return strchr(name, '.') ? pnstrdup(name, strcspn(name, ".")) : NULL;
}

const char *
unqualified(const char *name)
{
	return strchr(name, '.') ? strchr(name, '.') + 1 : name;
}
