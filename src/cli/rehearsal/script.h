/*
 * script.h
 *		The statements of a migration, as the server splits and describes them.
 */
#ifndef IDEMKEY_CLI_SCRIPT_H
#define IDEMKEY_CLI_SCRIPT_H

#include "libpq-fe.h"

#include "cli/history/history.h"
#include "cli/options.h"
#include "lint/engine/traits.h"

/* A row of idemkey.list_statements() */
typedef struct SentStatement
{
	int line;
	const char *text; /* NULL if it is unsendable */
	const char *data; /* for a COPY, or NULL */
	const char *unsendable;
	bool resumes; /* does a retry after a crash resume here? */

	/* See lint/engine/profile.h, and for the last, lint/source/send.h. */
	int traits;
	const char *subject;
	const char *names;
	const char *query; /* only from script_load_queries() */
	const char *placeholders;

	/*
	 * Why we pass over it, or NULL.  It is empty if another statement says why.
	 */
	const char *left_out;
	bool needs_network; /* is it left out for trying to reach another server? */
	bool always_fails;	/* does it fail on any row that it finds? */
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

/* Load a file of an application's statements. */
extern SentScript *script_load_queries(PGconn *connection, const Flags *options,
									   MigrationFile *file);

/* Has a statement any of these traits? */
static inline bool
statement_has(const SentStatement *statement, int traits)
{
	return (statement->traits & traits) != 0;
}

/* Has it this name, in any case, even within a body or a string? */
extern bool statement_names(const SentStatement *statement, const char *name);

/* Has every statement of a script one of these traits? */
extern bool script_has_only(const SentScript *script, int traits);

/* Has any statement of a script one of these traits? */
extern bool script_has(const SentScript *script, int traits);

/* Is it only DDL, in one transaction? */
extern bool script_is_simple(const SentScript *script);

/* Might a crash leave it half done? */
extern bool script_may_commit_twice(const SentScript *script);

/* These ask the same about an Array of SentScripts. */
extern bool scripts_have(const Array *scripts, int traits);
extern bool scripts_name(const Array *scripts, const char *name);
extern bool scripts_are_only_ddl(const Array *scripts);

#endif /* IDEMKEY_CLI_SCRIPT_H */
