/*
 * actions.c
 *		Statements that a client could send, made up from the catalog.
 *
 * We cannot see the application, so we take it to use everything that it may.
 * Each statement is rolled back.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/base/escape.h"
#include "cli/base/query.h"
#include "cli/base/words.h"
#include "cli/rehearsal/actions.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stand_ins.h"

/* This role has no grant of its own, so it can do what PUBLIC can. */
#define ANY_ROLE "idemkey_public"

#define UNDO "ROLLBACK TO action"

/* A stand-in for a role must have only the privileges that it was granted. */
void
actions_begin(PGconn *session, const MadeUpRows *rows)
{
	PQclear(database_query(
		session,
		psprintf(
			"BEGIN; SET CONSTRAINTS ALL IMMEDIATE; CREATE ROLE %s; %s %s; SAVEPOINT action",
			ANY_ROLE, stand_ins_demotions(),
			rows->has_policies ? settings_sql : ""),
		NULL));
}

void
actions_end(PGconn *session)
{
	PQclear(database_query(session, "ROLLBACK", NULL));
}

void
actions_keep(PGconn *session)
{
	PQclear(database_query(session, "SAVEPOINT action", NULL));
}

PGresult *
actions_query(PGconn *session, const char *query, const char *const *values)
{
	PQclear(database_query(session, UNDO, NULL));
	return database_query(session, query, values);
}

char *
actions_list(PGconn *session, const char *oids, const MadeUpRows *rows)
{
	PQclear(database_query(session, UNDO, NULL));
	return database_value(
		session, actions_sql,
		(const char *[]){oids, rows->examples, ANY_ROLE, NULL});
}

PGresult *
actions_write(PGconn *session, const char *list)
{
	return actions_query(session, statements_sql, (const char *[]){list, NULL});
}

/* Send a statement as a role, after undoing the last one if "undoes". */
static ActionResult
send_statement(PGconn *session, const char *statement, const char *role,
			   bool undoes)
{
	char *commands = psprintf(
		"%s; SET LOCAL statement_timeout = '1s'; SET LOCAL ROLE %s; %s",
		undoes ? UNDO : "", quoted_name(role), statement);
	PGresult *result = PQexec(session, commands);
	ActionResult outcome = {PQresultStatus(result) == PGRES_FATAL_ERROR
								? error_read(session, result)
								: NULL,
							strtoint(PQcmdTuples(result), NULL, 10)};

	PQclear(result);
	pg_free(commands);
	return outcome;
}

ActionResult
action_try_text(PGconn *session, const char *statement, const char *role)
{
	return send_statement(session, statement, role, true);
}

/*
 * Return the error for a write that has just found no row, if a trigger
 * discards every row.  A trigger that changes the table itself, as for a soft
 * delete or a child table, does the work in another way.
 */
static ServerError *
find_discard(PGconn *session, const PGresult *statements, int action)
{
	PGresult *trigger = database_query(
		session, discards_sql,
		(const char *[]){PQgetvalue(statements, action, ACTION_OID),
						 PQgetvalue(statements, action, ACTION_VERB), NULL});
	ServerError *error = NULL;

	if (PQntuples(trigger) > 0)
	{
		const char *after =
			database_value(session, PQgetvalue(trigger, 0, 1), NULL);

		PQclear(database_query(session, UNDO, NULL));
		if (strcmp(after, database_value(session, PQgetvalue(trigger, 0, 1),
										 NULL)) == 0)
		{
			error = error_of_text(pg_strdup(PQgetvalue(trigger, 0, 0)));
			error->sqlstate =
				*PQgetvalue(trigger, 0, 2) == 't' ? DIVERTED : DISCARDED;
		}
	}
	PQclear(trigger);
	return error;
}

ActionResult
action_try(PGconn *session, const PGresult *statements, int action)
{
	ActionResult result = action_try_text(
		session, PQgetvalue(statements, action, ACTION_STATEMENT),
		PQgetvalue(statements, action, ACTION_ROLE));

	if (result.error == NULL && result.rows == 0 &&
		action_is_superusers(session, statements, action) &&
		is_listed(PQgetvalue(statements, action, ACTION_VERB),
				  "INSERT UPDATE DELETE"))
		result.error = find_discard(session, statements, action);
	return result;
}

ServerError *
action_repeat(PGconn *session, const PGresult *statements, int action)
{
	ActionResult result = send_statement(
		session, PQgetvalue(statements, action, ACTION_STATEMENT),
		PQgetvalue(statements, action, ACTION_ROLE), false);

	return result.error;
}

bool
action_is_superusers(PGconn *session, const PGresult *statements, int action)
{
	return strcmp(PQgetvalue(statements, action, ACTION_ROLE),
				  PQuser(session)) == 0;
}

char *
action_describe(PGconn *session, const PGresult *statements, int action)
{
	const char *role = PQgetvalue(statements, action, ACTION_ROLE);
	const char *verb = PQgetvalue(statements, action, ACTION_VERB);

	return psprintf(
		"%s %s%s",
		strcmp(verb, "CALL") == 0 ? "call of" : psprintf("%s on", verb),
		PQgetvalue(statements, action, ACTION_OBJECT),
		action_is_superusers(session, statements, action) ? ""
		: strcmp(role, ANY_ROLE) == 0					  ? ", as any role,"
									  : psprintf(", as role %s,", role));
}

/* Is a function's write refused only for the literals that it stores? */
static bool
refuses_literals(PGconn *session, const char *statement)
{
	ActionResult result =
		action_try_text(session,
						psprintf("SELECT WHERE pg_temp.refuses_literals(%s)",
								 quoted_literal(statement)),
						PQuser(session));

	return result.rows > 0;
}

RefusalCause
action_refusal(PGconn *session, const PGresult *statements, int action,
			   const ServerError *error)
{
	PGresult *result;
	RefusalCause refusal = REFUSAL_OF_VALUES;

	if (!error_is(error, NOT_NULL_VIOLATION " " CHECK_VIOLATION))
		return refusal;
	if (error_function(error) != NULL && !error_is_dynamic(error) &&
		refuses_literals(session,
						 PQgetvalue(statements, action, ACTION_STATEMENT)))
		return REFUSAL_OF_SCHEMA;
	if (*error->context != '\0' ||
		strcmp(PQgetvalue(statements, action, ACTION_VERB), "INSERT") != 0)
		return refusal;
	result = actions_query(
		session, omitted_sql,
		(const char *[]){PQgetvalue(statements, action, ACTION_OID),
						 error->constraint, error->column,
						 PQgetvalue(statements, action, ACTION_COLUMNS), NULL});
	if (*PQgetvalue(result, 0, 0) == 't')
	{
		int defaults = strtoint(PQgetvalue(result, 0, 1), NULL, 10);

		refusal = defaults == 0	  ? REFUSAL_OF_NULLS
				  : defaults == 1 ? REFUSAL_OF_SCHEMA
								  : REFUSAL_OF_DEFAULTS;
	}
	PQclear(result);
	return refusal;
}
