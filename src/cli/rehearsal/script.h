/*
 * script.h
 *		The statements of a migration, as the extension splits them.
 */
#ifndef IDEMKEY_CLI_SCRIPT_H
#define IDEMKEY_CLI_SCRIPT_H

#include "libpq-fe.h"

#include "cli/history/history.h"
#include "cli/options.h"

/* A row of idemkey.list_statements() */
typedef struct SentStatement
{
	int line;
	const char *text; /* NULL if it is unsendable */
	const char *data; /* for a COPY, or NULL */
	const char *unsendable;
	bool resumes; /* does a retry after a crash resume here? */
	bool changes_data;
} SentStatement;

typedef struct SentScript
{
	const MigrationFile *file;
	SentStatement *statements;
	int count;
} SentScript;

/* Load a file's statements.  With "down", load its down section, if any. */
extern SentScript *script_load(PGconn *connection, const Flags *options,
							   const MigrationFile *file, bool down);

#endif /* IDEMKEY_CLI_SCRIPT_H */
