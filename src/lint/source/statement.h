/*
 * statement.h
 *		Parsing a statement and any body in it, and passing them to the
 *		visitor.
 */
#ifndef IDEMKEY_SOURCE_STATEMENT_H
#define IDEMKEY_SOURCE_STATEMENT_H

#include "lint/source/comments.h"

typedef enum ReadMode
{
	READ_TO_RUN,	 /* everything is visited */
	READ_FOR_ERRORS, /* visit only errors: for a function's body */
	READ_FOR_TREES	 /* visit nothing, but collect every tree */
} ReadMode;

/* The context in which a statement is read.  A body gets its own copy. */
typedef struct Reader
{
	ReadMode mode;
	SourceVisitor visit;
	void *arg;
	List **trees;
	Comments *comments;
	int level;				   /* number of enclosing bodies */
	SourceStatement inherited; /* the ignores, conditions and so on */
} Reader;

extern void read_statement(const Reader *reader, const Text *statement);
extern void read_statements(const Reader *reader, const Text *text);
extern void read_opaque(const Reader *reader, const Text *text, int offset,
						const char *message);

#endif /* IDEMKEY_SOURCE_STATEMENT_H */
