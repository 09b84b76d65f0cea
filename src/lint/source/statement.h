/*
 * statement.h
 *		Giving a statement to the visitor, and then what is in its body.
 */
#ifndef IDEMKEY_SOURCE_STATEMENT_H
#define IDEMKEY_SOURCE_STATEMENT_H

#include "lint/source/comments.h"

typedef enum Purpose
{
	PURPOSE_RUN,   /* everything is visited */
	PURPOSE_CHECK, /* in a function that is only defined: errors are visited */
	PURPOSE_TREES  /* nothing is visited, and every tree is collected */
} Purpose;

/* What a statement is read within.  A body gets a copy, and adds to it. */
typedef struct Reader
{
	Purpose purpose;
	SourceVisitor visit;
	void *arg;
	List **trees;
	Comments *comments;
	int level;				   /* how many bodies it is within */
	SourceStatement inherited; /* the ignores, conditions and so on */
} Reader;

extern void read_statement(const Reader *reader, const Text *statement);
extern void read_statements(const Reader *reader, const Text *text);
extern void read_opaque(const Reader *reader, const Text *text, int offset,
						const char *message);

#endif /* IDEMKEY_SOURCE_STATEMENT_H */
