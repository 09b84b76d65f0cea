/*
 * actions.h
 *		Statements that a client could send, made up from the catalog.
 */
#ifndef IDEMKEY_CLI_ACTIONS_H
#define IDEMKEY_CLI_ACTIONS_H

#include "cli/rehearsal/rows.h"

/* The columns of statements.sql */
typedef enum ActionColumn
{
	ACTION_STATEMENT,
	ACTION_ROLE,
	ACTION_VERB,
	ACTION_SCHEMA,
	ACTION_NAME,
	ACTION_COLUMNS,
	ACTION_IS_SAME_OBJECT,
	ACTION_POLICIES, /* how row security treats the role: see statements.sql */
	ACTION_IS_WHOLE, /* is it on every row that the role can reach? */
	ACTION_OID,
	ACTION_OBJECT /* the schema and the name, as in SQL */
} ActionColumn;

typedef struct ActionResult
{
	ServerError *error; /* NULL if it worked */
	int rows;			/* that it returned or wrote */
} ActionResult;

/*
 * Begin a transaction in stage_client()'s session, for the functions below.
 * Each of them but action_repeat() undoes the last statement that was tried.
 */
extern void actions_begin(PGconn *session, const MadeUpRows *rows);
extern void actions_end(PGconn *session);

/* Keep what the transaction has done so far, until it ends. */
extern void actions_keep(PGconn *session);

/* Run a query of our own, as database_query() does. */
extern PGresult *actions_query(PGconn *session, const char *query,
							   const char *const *values);

/* List what each role could do with the objects whose OIDs are in an array. */
extern char *actions_list(PGconn *session, const char *oids,
						  const MadeUpRows *rows);

/* Write a statement for each action of such a list, as the schema is now. */
extern PGresult *actions_write(PGconn *session, const char *list);

/* Try any statement as a role. */
extern ActionResult action_try_text(PGconn *session, const char *statement,
									const char *role);

/*
 * Try an action.  If a trigger discards its row, and would any other, that
 * counts as the error DISCARDED, or DIVERTED if it may store the row elsewhere.
 */
extern ActionResult action_try(PGconn *session, const PGresult *statements,
							   int action);

#define DISCARDED "09000" /* triggered_action_exception */
#define DIVERTED "09I01"

/* Send the action that has just worked once more, and return any error. */
extern ServerError *action_repeat(PGconn *session, const PGresult *statements,
								  int action);

/* Is an action's role the scratch server's superuser? */
extern bool action_is_superusers(PGconn *session, const PGresult *statements,
								 int action);

/* As in "INSERT on public.member, as role app," */
extern char *action_describe(PGconn *session, const PGresult *statements,
							 int action);

/* What a constraint's refusal of an action is owed to */
typedef enum RefusalCause
{
	REFUSAL_OF_VALUES,	 /* perhaps to a value that we made up */
	REFUSAL_OF_NULLS,	 /* only to columns that our INSERT leaves out */
	REFUSAL_OF_DEFAULTS, /* only to several defaults together */
	REFUSAL_OF_SCHEMA	 /* only to one default, or to a function's literals */
} RefusalCause;

extern RefusalCause action_refusal(PGconn *session, const PGresult *statements,
								   int action, const ServerError *error);

#endif /* IDEMKEY_CLI_ACTIONS_H */
