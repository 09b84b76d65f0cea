/*
 * comments.h
 *		The "-- idemkey:" comments.
 */
#ifndef IDEMKEY_COMMENTS_H
#define IDEMKEY_COMMENTS_H

#include "lint/source/places.h"

typedef struct Comments
{
	Script *script; /* gets what concerns the whole file */
	Places *places;
	bool no_transaction;
	List *errors; /* SourceStatements, for comments that make no sense */
	List *local;  /* the "ignore" comments, in order */
} Comments;

/* Read those in a stretch of SQL, which must come after any read before. */
extern void comments_read(Comments *comments, const Text *text, Span span,
						  bool down);

/*
 * Give the inherited Ignores, and those of a statement.  Its own comments are
 * at its level, which is how many bodies it is within.  They stand between lead
 * and its end, or end one of its lines.
 */
extern List *comments_ignores(const Comments *comments, List *inherited,
							  const Text *text, int lead, Span span, int level);

#endif /* IDEMKEY_COMMENTS_H */
