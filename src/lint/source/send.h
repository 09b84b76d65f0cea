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
	bool resumes;			/* does a retry after a crash resume here? */
} Sent;

/* List the Sents of the forward migration, or of its down sections. */
extern List *script_to_send(Script *script, bool down);

#endif /* IDEMKEY_SEND_H */
