/*
 * send.h
 *		A migration as its runner would send it to the server.
 */
#ifndef IDEMKEY_SEND_H
#define IDEMKEY_SEND_H

#include "lint/source/script.h"

/* A statement of the file's, or the runner's own BEGIN or COMMIT */
typedef struct Sent
{
	int line;
	const char *statement;	/* NULL if it is unsendable */
	const char *data;		/* for a COPY, or NULL */
	const char *unsendable; /* why it cannot be sent */
	const char *readable; /* the statement, with dummies for its placeholders */

	/*
	 * A line for each placeholder with no value, or NULL.  It has "name" if
	 * that is used as a schema or a role, or else "other"; a space; its dummy;
	 * a space; and the placeholder as it is written.
	 */
	const char *placeholders;
	bool resumes; /* does a retry after a crash resume here? */
} Sent;

/* List the Sents of the forward migration, or of its down sections. */
extern List *script_to_send(Script *script, bool down);

#endif /* IDEMKEY_SEND_H */
