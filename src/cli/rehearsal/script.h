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
	const char
		*left_out; /* why we pass over it, or NULL; empty if another says why */
	bool needs_network; /* is it left out for trying to reach another server? */
} SentStatement;

typedef struct SentScript
{
	MigrationFile *file;
	SentStatement *statements;
	int count;
} SentScript;

/* Load a file's statements.  With "down", load its down section, if any. */
extern SentScript *script_load(PGconn *connection, const Flags *options,
							   MigrationFile *file, bool down);

/* Does a statement begin with one of these words, which have spaces between? */
extern bool statement_begins(const SentStatement *statement, const char *words);

/* Does some SQL have this name in it, in any case? */
extern bool text_mentions(const char *text, const char *name);

/*
 * These ask about the statements in an Array of SentScripts.  CREATE TABLE AS
 * does not count as DDL.
 */
extern bool scripts_mention(const Array *scripts, const char *name);
extern bool scripts_are_only_ddl(const Array *scripts);

/* Is it only DDL, in one transaction? */
extern bool script_is_simple(const SentScript *script);

/* Might a crash leave it half done? */
extern bool script_may_commit_twice(const SentScript *script);

#endif /* IDEMKEY_CLI_SCRIPT_H */
