/*
 * deploy.h
 *		Rehearsing the files of one deploy.
 */
#ifndef IDEMKEY_CLI_DEPLOY_H
#define IDEMKEY_CLI_DEPLOY_H

#include "cli/rehearsal/script.h"

/* A series that is being rehearsed */
typedef struct Rehearsal
{
	const Flags *options;
	bool is_check;		  /* is it for "check", which also tries old code? */
	Array ups;			  /* the SentScripts of the series, in order */
	Array downs;		  /* their down scripts; NULL if not on trial */
	int done;			  /* how many have been applied */
	Array queries;		  /* the AppQuery list of --queries */
	bool awaits_seed;	  /* is there a seed that is not yet loaded? */
	bool work_is_current; /* has COPY_WORK had every file that is done? */

	/* The names of the tables that have been observed to be unfilled */
	Array unfilled;

	/* The SentScripts that are done, but that COPY_CLEAN has not had */
	Array pending;
} Rehearsal;

/* Try the next deploy's files, and apply them.  Returns false if one fails. */
extern bool deploy_rehearse(Rehearsal *rehearsal);

/* Bring COPY_CLEAN up to date, and select it. */
extern void deploy_select_clean(Rehearsal *rehearsal);

extern void deploy_show(const Rehearsal *rehearsal, int index,
						const char *doing);

#endif /* IDEMKEY_CLI_DEPLOY_H */
