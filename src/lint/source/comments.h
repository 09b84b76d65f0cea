/*
 * comments.h
 *		Reading the "-- idemkey:" comments of a migration.
 */
#ifndef IDEMKEY_COMMENTS_H
#define IDEMKEY_COMMENTS_H

#include "lint/source/places.h"

typedef struct Comments
{
	Script *script; /* receives the directives for the whole file */
	Places *places;
	bool no_transaction;
	List *errors; /* a SourceStatement for each invalid directive */
	List *local;  /* the "ignore" directives, in file order */
} Comments;

/*
 * Read the directives in a span of SQL.  Spans must be passed in file order.
 * "down" says that the span is in a down section.
 */
extern void comments_read(Comments *comments, const Text *text, Span span,
						  bool down);

/*
 * Read the directives of a migration that is a program, in whichever language.
 * We only guess which line sent a statement, so each "ignore" covers the file.
 */
extern void comments_read_program(Comments *comments, const Text *program);

/*
 * Return a statement's own Ignores, followed by the inherited ones.  A comment
 * belongs to the statement if it is between "lead" and the end of "span", or at
 * the end of one of the statement's lines.  It must also have the statement's
 * level, which is the number of bodies that enclose it.
 */
extern List *comments_ignores(const Comments *comments, List *inherited,
							  const Text *text, int lead, Span span, int level);

#endif /* IDEMKEY_COMMENTS_H */
