/*
 * rows.h
 *		Asking for made-up rows, and for fewer when a migration fails on them.
 */
#ifndef IDEMKEY_CLI_ROWS_H
#define IDEMKEY_CLI_ROWS_H

#include "cli/rehearsal/run.h"

/* A table that accepted no row */
typedef struct Unfilled
{
	const char *name;
	const char *problem; /* a sentence */
} Unfilled;

/* The rows for one deploy, over all the attempts at it */
typedef struct MadeUpRows
{
	const Array *scripts; /* the deploy's SentScripts */
	bool none;			  /* make only examples for old code, and keep no row */

	/* Private */
	Array tables;
	Array not_null;
	char *transaction; /* the ID of the one that made the rows */

	/* Set by rows_make() */
	bool any;
	bool has_functions; /* might a statement on those tables call one? */
	bool has_policies;	/* might one have any, before the deploy or after? */
	Array unfilled;

	/* An array of the OIDs that old code is tried on, or NULL */
	char *affected;

	/* JSON: for each table, a row to insert and one to change */
	char *examples;
} MadeUpRows;

/* Fill the tables that the deploy touches.  Pass stage_client()'s session. */
extern void rows_make(MadeUpRows *rows, PGconn *session);

/* Likewise, within the transaction that the session has open. */
extern void rows_make_uncommitted(MadeUpRows *rows, PGconn *session);

/* Delete what rows_make() made.  Nothing else may have committed since. */
extern void rows_remove(const MadeUpRows *rows, PGconn *session);

/*
 * Plan fewer or plainer rows in the tables on which a run failed.  If the
 * failure is certain, plainer rows will not help.
 */
extern void rows_reduce(MadeUpRows *rows, const ScriptRun *run,
						bool is_certain);

#endif /* IDEMKEY_CLI_ROWS_H */
