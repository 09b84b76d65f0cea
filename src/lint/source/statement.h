/*
 * statement.h
 *		Giving a statement to the visitor, and then what is in its body.
 */
#ifndef IDEMKEY_SOURCE_STATEMENT_H
#define IDEMKEY_SOURCE_STATEMENT_H

#include "lint/source/comments.h"

typedef enum ReadMode
{
	READ_TO_RUN,	 /* everything is visited */
	READ_FOR_ERRORS, /* in a function that is only defined: errors are visited
					  */
	READ_FOR_TREES	 /* nothing is visited, and every tree is collected */
} ReadMode;

/* What a statement is read within.  A body gets a copy, and adds to it. */
typedef struct Reader
{
	ReadMode mode;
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
