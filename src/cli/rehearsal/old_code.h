/*
 * old_code.h
 *		The trial of old code: what clients could do before a deploy, tried
 *		again after it.
 */
#ifndef IDEMKEY_CLI_OLD_CODE_H
#define IDEMKEY_CLI_OLD_CODE_H

#include "cli/rehearsal/actions.h"

/* What clients could do.  It is all zero if there was nothing to try. */
typedef struct OldCode
{
	char *list;			   /* from actions_list() */
	PGresult *statements;  /* one row for each action */
	ActionResult *results; /* likewise */
	ServerError **repeats; /* likewise: the error of a call's second run */
	Array errors; /* the messages of those that failed, before or after */
} OldCode;

/* Both take stage_client()'s session, and change nothing but sequences. */
extern OldCode old_code_learn(PGconn *session, const MadeUpRows *rows);
extern void old_code_retry(PGconn *session, OldCode *old,
						   const MadeUpRows *rows);

extern void old_code_free(OldCode *old);

#endif /* IDEMKEY_CLI_OLD_CODE_H */
