/*
 * psql.h
 *		psql's backslash commands and variables.
 */
#ifndef IDEMKEY_PSQL_H
#define IDEMKEY_PSQL_H

#include "lint/source/lexer.h"
#include "lint/source/placeholder.h"

typedef struct PsqlCommand
{
	Span span;
	Token name;
	bool sends;		   /* it ends the statement before it */
	bool expects_data; /* COPY data follows */
} PsqlCommand;

typedef struct Psql
{
	Variables *variables;
	int open_ifs;
} Psql;

/* Is the backslash at this offset the start of a command? */
extern bool psql_command_at(const Lexer *lexer, int offset,
							PsqlCommand *command);

extern void psql_apply(Psql *psql, const Text *text,
					   const PsqlCommand *command);

/* If a command runs SQL that we cannot see, return a message; else NULL. */
extern const char *psql_hidden_sql(const PsqlCommand *command);

/* The COPY statement that a command runs, or NULL */
extern Text *psql_copy_statement(const Text *text, const PsqlCommand *command);

/* Return a statement as psql would send it, with variables substituted. */
extern Text *psql_expand(Psql *psql, const Text *text, Span span);

#endif /* IDEMKEY_PSQL_H */
