/*
 * old_code.c
 *		The trial of old code: what clients could do before a deploy, tried
 *		again after it.
 *
 * We cannot see the application, so we take it to use everything that it may.
 * Each statement is rolled back.  One that fails before the deploy is dropped,
 * so a poor guess at a value can hide a break but cannot invent one.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/observe.h"
#include "cli/rehearsal/old_code.h"
#include "cli/rehearsal/sequences.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stand_ins.h"

/* This role has no grant of its own, so it can do what PUBLIC can. */
#define ANY_ROLE "idemkey_public"

#define UNDO "ROLLBACK TO action"

#define MISSING_NAMES "3F000 42703 42809 42883 42P01"

/*
 * Our fence, the time limit and a lack of resources say nothing of the deploy.
 */
#define NO_EVIDENCE LEFT_THE_SERVER " 53 57"

/* The columns of statements.sql */
enum
{
	ACTION_STATEMENT,
	ACTION_ROLE,
	ACTION_VERB,
	ACTION_SCHEMA,
	ACTION_NAME,
	ACTION_COLUMNS,
	ACTION_IS_SAME_OBJECT,
	ACTION_DENIES_ALL /* has its table row security, and no policy? */
};

typedef struct Retry
{
	PGconn *session;
	const OldCode *old;
	const Array *scripts;
	PGresult *adapted; /* the statements as of now; NULL until needed */
	int action;
	bool is_adapted; /* is the action being tried in that form? */
	bool sequence_lags;
	Array said; /* what each observation so far was about */
} Retry;

/* A stand-in for a role must have only the privileges that it was granted. */
static void
begin_trial(PGconn *session)
{
	PQclear(database_query(
		session,
		psprintf(
			"BEGIN; SET CONSTRAINTS ALL IMMEDIATE; CREATE ROLE %s; %s SAVEPOINT action",
			ANY_ROLE, stand_ins_demotions()),
		NULL));
}

/*
 * Undo the last action, and run another.  Returns its error, or NULL.  Sets
 * *found_rows if it returned any.
 */
static ServerError *
try_action(PGconn *session, const PGresult *statements, int action,
		   bool *found_rows)
{
	char *commands = psprintf(
		UNDO "; SET LOCAL statement_timeout = '1s'; SET LOCAL ROLE %s; %s",
		quoted_name(PQgetvalue(statements, action, ACTION_ROLE)),
		PQgetvalue(statements, action, ACTION_STATEMENT));
	PGresult *result = PQexec(session, commands);
	ServerError *error = PQresultStatus(result) == PGRES_FATAL_ERROR
							 ? error_read(session, result)
							 : NULL;

	*found_rows = PQntuples(result) > 0;
	PQclear(result);
	pg_free(commands);
	return error;
}

static PGresult *
write_statements(PGconn *session, const PGresult *actions)
{
	PQclear(database_query(session, UNDO, NULL));
	return database_query(session, statements_sql,
						  (const char *[]){PQgetvalue(actions, 0, 0), NULL});
}

/*
 * An UPDATE that changes nothing is only for when the one before it is refused.
 */
static bool
is_needless(const OldCode *old, int action)
{
	if (action == 0 || !old->worked[action - 1] ||
		strcmp(PQgetvalue(old->statements, action, ACTION_VERB), "UPDATE") != 0)
		return false;
	for (int column = ACTION_ROLE; column <= ACTION_NAME; column++)
	{
		if (strcmp(PQgetvalue(old->statements, action, column),
				   PQgetvalue(old->statements, action - 1, column)) != 0)
			return false;
	}
	return true;
}

OldCode
old_code_learn(PGconn *session, const MadeUpRows *rows)
{
	OldCode old = {0};

	if (rows->affected == NULL)
		return old;
	begin_trial(session);
	old.actions = database_query(
		session, actions_sql,
		(const char *[]){rows->affected, rows->examples, ANY_ROLE, NULL});
	old.statements = write_statements(session, old.actions);
	old.worked = pg_malloc(PQntuples(old.statements) * sizeof(bool));
	old.found_rows = pg_malloc0(PQntuples(old.statements) * sizeof(bool));
	for (int i = 0; i < PQntuples(old.statements); i++)
		old.worked[i] =
			!PQgetisnull(old.statements, i, ACTION_STATEMENT) &&
			!is_needless(&old, i) &&
			try_action(session, old.statements, i, &old.found_rows[i]) == NULL;
	PQclear(database_query(session, "ROLLBACK", NULL));
	return old;
}

static const char *
before(const Retry *retry, int column)
{
	return PQgetvalue(retry->old->statements, retry->action, column);
}

static const char *
now(Retry *retry, int column)
{
	if (retry->adapted == NULL)
		retry->adapted = write_statements(retry->session, retry->old->actions);
	return result_text(retry->adapted, retry->action, column);
}

/* Has a name in the action's statement been dropped or renamed? */
static bool
has_changed(Retry *retry)
{
	const char *adapted = now(retry, ACTION_STATEMENT);

	return adapted == NULL ||
		   strcmp(adapted, before(retry, ACTION_STATEMENT)) != 0;
}

/*
 * Is what the statement itself names gone, or no longer granted?  A trigger
 * that is written in C gives no context, so for a table we ask the catalog.
 */
static bool
is_removal(Retry *retry, const ServerError *error)
{
	if (*error->context != '\0')
		return false;
	if (error_is(error, INSUFFICIENT_PRIVILEGE))
		return strstr(error->message, "permission denied") != NULL &&
			   *now(retry, ACTION_IS_SAME_OBJECT) == 't' &&
			   scripts_mention(retry->scripts, "revoke");
	if (error_is(error, MISSING_NAMES))
		return strcmp(before(retry, ACTION_VERB), "CALL") == 0 ||
			   (!retry->is_adapted && has_changed(retry));
	return begins_with(error->message, "role \"");
}

/* Did the deploy drop the action's object only by CASCADE? */
static bool
is_cascaded(const Retry *retry)
{
	return scripts_mention(retry->scripts, "cascade") &&
		   !scripts_mention(retry->scripts, before(retry, ACTION_NAME)) &&
		   !(scripts_mention(retry->scripts, "schema") &&
			 scripts_mention(retry->scripts, before(retry, ACTION_SCHEMA)));
}

/*
 * Might an error about values be our own doing?  A statement that has lost its
 * key changes every row, and a data change may have deleted a parent or taken a
 * key that our values rely on.
 */
static bool
is_our_fault(const Retry *retry, const ServerError *error)
{
	if (!error_depends_on_values(error) || error_is(error, NOT_NULL_VIOLATION))
		return false;
	return retry->is_adapted ||
		   (error_is(error, UNIQUE_VIOLATION " " FOREIGN_KEY_VIOLATION) &&
			(retry->sequence_lags || !scripts_are_only_ddl(retry->scripts)));
}

/* Return the kind of observation that an error is, or NULL if it is none. */
static const char *
classify(Retry *retry, const ServerError *error)
{
	if (error_is(error, NO_EVIDENCE) || is_our_fault(retry, error))
		return NULL;
	if (was_left_out(before(retry, ACTION_NAME), is_removal(retry, error)))
		return NULL;
	if (is_removal(retry, error))
		return is_cascaded(retry) ? OBSERVED_CASCADED : OBSERVED_REMOVED;
	if (stand_in_may_cause(error, before(retry, ACTION_STATEMENT)))
		return NULL;

	if (error_is(error, NOT_NULL_VIOLATION) && *error->context == '\0' &&
		strcmp(before(retry, ACTION_VERB), "INSERT") == 0 &&
		!text_mentions(now(retry, ACTION_COLUMNS), error->column))
		return OBSERVED_REQUIRED;

	/*
	 * A real client has its own settings, and rows that a policy lets it see.
	 */
	if (strstr(error->message, "row-level security") != NULL)
		return *now(retry, ACTION_DENIES_ALL) != 't' || *error->context != '\0'
				   ? OBSERVED_REJECTED
				   : OBSERVED_BROKEN;
	return error_depends_on_values(error) ? OBSERVED_REJECTED : OBSERVED_BROKEN;
}

static char *
describe_action(const Retry *retry)
{
	const char *role = before(retry, ACTION_ROLE);
	const char *verb = before(retry, ACTION_VERB);

	return psprintf(
		"%s %s.%s%s",
		strcmp(verb, "CALL") == 0 ? "call of" : psprintf("%s on", verb),
		before(retry, ACTION_SCHEMA), before(retry, ACTION_NAME),
		strcmp(role, PQuser(retry->session)) == 0 ? ""
		: strcmp(role, ANY_ROLE) == 0			  ? ", as any role,"
									  : psprintf(", as role %s,", role));
}

/* Return the innermost function in an error's context, or NULL. */
static const char *
function_at_fault(const ServerError *error)
{
	const char *name = strstr(error->context, "SQL function ");

	if (name == NULL)
		return NULL;
	name += strlen("SQL function ");
	name += *name == '"';
	return pnstrdup(name, strcspn(name, "(\"\n"));
}

static void
observe_error(Retry *retry, const ServerError *error, const char *kind)
{
	bool is_gone = strcmp(kind, OBSERVED_REMOVED) == 0 ||
				   strcmp(kind, OBSERVED_CASCADED) == 0;
	const char *function = function_at_fault(error);
	Array names = {0};

	if (!array_add_string(&retry->said,
						  is_gone
							  ? psprintf("%s.%s", before(retry, ACTION_SCHEMA),
										 before(retry, ACTION_NAME))
							  : error->message))
		return;
	array_append(&names, before(retry, ACTION_NAME));
	append_quoted_names(&names, error->message);
	if (function != NULL)
		array_append(&names, strrchr(function, '.') ? strrchr(function, '.') + 1
													: function);
	append_table_names(&names, error->query);
	if (error_is(error, NOT_NULL_VIOLATION))
	{
		array_append(&names, "not null");
		array_append(&names, "drop default");
	}
	if (is_gone || error_is(error, MISSING_NAMES))
	{
		array_append(&names,
					 strcmp(kind, OBSERVED_CASCADED) == 0 ? "cascade" : "drop");
		array_append(&names, "rename");
	}
	observe(blame_by_names(retry->scripts, &names), kind,
			psprintf(
				"Old code's %s worked before the deploy, and now fails%s%s: %s",
				describe_action(retry),
				strcmp(kind, OBSERVED_REJECTED) == 0 ? " for some values" : "",
				function ? psprintf(" in function %s", function) : "",
				error->message));
}

/*
 * If the deploy has removed something that the action names, we also try it
 * without that.  So we find what the removal breaks besides.
 */
static void
retry_action(Retry *retry)
{
	const PGresult *statements =
		retry->is_adapted ? retry->adapted : retry->old->statements;
	bool found_rows;
	const ServerError *error =
		try_action(retry->session, statements, retry->action, &found_rows);
	const char *kind;

	/* This is no error, but the client sees an empty table. */
	if (error == NULL && !found_rows && retry->old->found_rows[retry->action] &&
		strcmp(before(retry, ACTION_ROLE), PQuser(retry->session)) != 0 &&
		*now(retry, ACTION_DENIES_ALL) == 't')
		error = error_of_text(
			"row-level security is on with no policy, and hides every row");

	kind = error ? classify(retry, error) : NULL;
	if (kind != NULL)
		observe_error(retry, error, kind);
	if (kind == NULL || retry->is_adapted || !has_changed(retry) ||
		now(retry, ACTION_STATEMENT) == NULL)
		return;
	retry->is_adapted = true;
	retry_action(retry);
	retry->is_adapted = false;
}

void
old_code_retry(PGconn *session, const OldCode *old, const Array *scripts)
{
	Retry retry = {session, old, scripts,
				   .sequence_lags = sequences_observe(session, scripts)};

	if (old->actions == NULL)
		return;
	begin_trial(session);
	for (; retry.action < PQntuples(old->statements); retry.action++)
	{
		if (old->worked[retry.action])
			retry_action(&retry);
	}
	PQclear(database_query(session, "ROLLBACK", NULL));
	PQclear(retry.adapted);
}

void
old_code_free(OldCode *old)
{
	PQclear(old->actions);
	PQclear(old->statements);
	pg_free(old->worked);
	pg_free(old->found_rows);
	*old = (OldCode){0};
}
