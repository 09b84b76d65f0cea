/*
 * new_code.c
 *		The trial of new code: statements that use what a deploy has created.
 *
 * The server accepts a function, a trigger or a policy without running it.  We
 * do run each, on made-up values.  Unlike old code, such a statement has never
 * been seen to work, so only an error that no value can cause counts.
 */
#include "postgres_fe.h"

#include "catalog/pg_policy_d.h"

#include "cli/base/words.h"
#include "cli/rehearsal/actions.h"
#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/new_code.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stand_ins.h"

/*
 * A missing column, a mismatch of types, ON CONFLICT with no key, a recursive
 * policy, or a statement such as VACUUM that no function can run
 */
#define FAULTS_OF_DEFINITION "42703 42804 42P10 42P13 42P17 25001"

/* A trigger with no RETURN, or one that fires itself without end */
#define FAULTS_OF_TRIGGER "2F005 54001"

#define LACKS_REPLICA_IDENTITY "55000"

typedef struct NewCode
{
	PGconn *session;
	const AppliedDeploy *deploy;
	const Array *later;
	Array *known;
} NewCode;

/* Has any function a body that has some text in it, and matches a pattern? */
static bool
is_in_body(const NewCode *code, const char *text, const char *pattern)
{
	PGresult *functions = actions_query(
		code->session,
		"SELECT FROM pg_proc WHERE oid >= 16384 AND strpos(lower(prosrc), lower($1)) > 0 AND prosrc ~* $2",
		(const char *[]){text, pattern, NULL});
	bool found = PQntuples(functions) > 0;

	PQclear(functions);
	return found;
}

/*
 * Might a later file create an object, or a function make it as a temporary
 * table?
 */
static bool
may_be_created(const NewCode *code, const char *name)
{
	for (int i = 0; i < code->later->count; i++)
	{
		const SentScript *script = code->later->items[i];

		for (int index = 0; index < script->count; index++)
		{
			if (!statement_has(&script->statements[index],
							   TRAIT_DROPS | TRAIT_DML) &&
				strcmp(script->statements[index].subject, name) == 0)
				return true;
		}
	}
	return is_in_body(code, name, "\\mtemp(orary)?\\s+table\\M");
}

/* Is it the name of something that the host or an extension provides? */
static bool
is_outside_migrations(const char *name)
{
	return begins_with(unqualified(name), "pg_") || stand_ins_know(name);
}

/*
 * Did a function put together the statement that failed, perhaps from our
 * values?
 */
static bool
is_put_together(const NewCode *code, const ServerError *error)
{
	/* The context does not tell whether these two have an EXECUTE. */
	bool may_be = strstr(error->context, " at RETURN QUERY") != NULL ||
				  strstr(error->context, " at OPEN") != NULL;

	return error_is_dynamic(error) ||
		   (may_be && !is_in_body(code, error->query, ""));
}

/* Would a statement meet this error whatever values it had? */
static bool
is_certain(const NewCode *code, const PGresult *statements, int action,
		   const ServerError *error)
{
	bool is_call =
		strcmp(PQgetvalue(statements, action, ACTION_VERB), "CALL") == 0;
	const char *name = missing_name(error);

	if (error_depends_on_values(error))
		return action_refusal(code->session, statements, action, error) ==
			   REFUSAL_OF_SCHEMA;
	if (*error->context == '\0')
		return !is_call &&
			   error_is(error, "42P17 " LACKS_REPLICA_IDENTITY " " DISCARDED);
	if (is_put_together(code, error) || gaps_may_cause(error, error->query) ||
		(name != NULL && (is_outside_migrations(name) ||
						  may_be_created(code, unqualified(name)))))
		return false;

	/*
	 * With a query, the error is the parser's, about the function's own text.
	 */
	return (*error->query != '\0' &&
			!error_is(error, INSUFFICIENT_PRIVILEGE)) ||
		   error_is(error, FAULTS_OF_DEFINITION) ||
		   strstr(error->message, "in a non-volatile function") != NULL ||
		   strstr(error->message, "no destination for result data") != NULL ||
		   (!is_call && error_is(error, FAULTS_OF_TRIGGER));
}

/*
 * Is a whole schema missing?  The host or another application may provide it.
 */
static bool
misses_schema(const NewCode *code, const ServerError *error)
{
	const char *name = missing_name(error);
	PGresult *schemas;
	bool is_missing;

	if (!error_is(error, UNDEFINED_TABLE) || name == NULL ||
		schema_of(name) == NULL)
		return error_is(error, UNDEFINED_SCHEMA);
	schemas = actions_query(code->session,
							"SELECT FROM pg_namespace WHERE nspname = $1",
							(const char *[]){schema_of(name), NULL});
	is_missing = PQntuples(schemas) == 0;
	PQclear(schemas);
	return is_missing;
}

/* Try one action, and observe an error that is certain and new. */
static void
try_action(NewCode *code, const PGresult *statements, int action)
{
	const ServerError *error =
		PQgetisnull(statements, action, ACTION_STATEMENT)
			? NULL
			: action_try(code->session, statements, action).error;
	const char *function;
	Clues clues = {0};

	if (error == NULL || array_has_string(code->known, error->message) ||
		!is_certain(code, statements, action, error))
		return;
	array_append(code->known, error->message);

	function = error_function(error);
	array_append(&clues.names,
				 function ? unqualified(function)
						  : PQgetvalue(statements, action, ACTION_NAME));
	clues_add_quoted(&clues, error->message);
	clues.traits = function ? 0 : TRAIT_SETS_POLICY;
	if (error_is(error, "42P17"))
		array_append(&clues.names, "policy");
	observe(blame_by_clues(code->deploy->scripts, &clues), TRIAL_CLIENTS,
			misses_schema(code, error) ? OBSERVED_MAYBE_UNUSABLE
									   : OBSERVED_UNUSABLE,
			psprintf("%s %s fails%s%s, and not for its values: %s",
					 strchr("IU", *PQgetvalue(statements, action, ACTION_VERB))
						 ? "An"
						 : "A",
					 action_describe(code->session, statements, action),
					 function ? " in function " : "", function ? function : "",
					 error->message));
}

/* Delete a parent of each of the foreign keys whose OIDs are in an array. */
static void
try_parents(const NewCode *code, const char *keys)
{
	PGresult *parents =
		actions_query(code->session, parents_sql, (const char *[]){keys, NULL});

	for (int row = 0; row < PQntuples(parents); row++)
	{
		const ServerError *error =
			action_try_text(code->session, PQgetvalue(parents, row, 0),
							PQuser(code->session))
				.error;
		Clues clues = {.traits = TRAIT_REQUIRES};

		if (!error_is(error, NOT_NULL_VIOLATION) &&
			!(error_is(error, CHECK_VIOLATION) &&
			  text_mentions(PQgetvalue(parents, row, 4), error->constraint)))
			continue;
		array_append(&clues.names, PQgetvalue(parents, row, 1));
		array_append(&clues.names, PQgetvalue(parents, row, 2));
		array_append(&clues.names,
					 *error->column ? error->column : error->constraint);
		observe(
			blame_by_clues(code->deploy->scripts, &clues), TRIAL_CLIENTS,
			OBSERVED_UNUSABLE,
			psprintf("%s: %s", PQgetvalue(parents, row, 3), error->message));
	}
	PQclear(parents);
}

/*
 * Try the objects in a result of new_objects.sql, on rows that we then roll
 * back.
 */
static void
try_objects(NewCode *code, const PGresult *objects)
{
	MadeUpRows rows = {code->deploy->scripts};
	PGresult *statements = NULL;

	actions_begin(code->session, &rows);
	rows_make_uncommitted(&rows, code->session);
	actions_keep(code->session);

	if (!PQgetisnull(objects, 0, 0))
		statements = actions_write(
			code->session,
			actions_list(code->session, PQgetvalue(objects, 0, 0), &rows));
	for (int action = 0; action < PQntuples(statements); action++)
		try_action(code, statements, action);
	if (!PQgetisnull(objects, 0, 1))
		try_parents(code, PQgetvalue(objects, 0, 1));

	actions_end(code->session);
	PQclear(statements);
}

/* Did the server create, alter or drop a policy for the deploy? */
static bool
changes_policies(const AppliedDeploy *deploy)
{
	for (int i = 0; i < deploy->events.count; i++)
	{
		const RunEvent *event = deploy->events.items[i];

		if (event->other == PolicyRelationId)
			return true;
	}
	return false;
}

/* Observe each new condition of a policy that compares a column with itself. */
static void
observe_tautologies(PGconn *session, const AppliedDeploy *deploy)
{
	PGresult *policies = applied_query(session, deploy, tautologies_sql);

	for (int row = 0; row < PQntuples(policies); row++)
		observe(
			blame_event(applied_event(deploy, PQgetvalue(policies, row, 0))),
			TRIAL_CLIENTS, OBSERVED_UNUSABLE,
			pg_strdup(PQgetvalue(policies, row, 1)));
	PQclear(policies);
}

/* Can the events have made anything that new_objects.sql would list? */
static bool
may_have_new_objects(const AppliedDeploy *deploy)
{
	for (int i = 0; i < deploy->events.count; i++)
	{
		const RunEvent *event = deploy->events.items[i];

		if (event_is(event, event->number == 0 ? EVENT_CREATED : EVENT_ALTERED))
			return true;
	}
	return false;
}

void
new_code_try(PGconn *session, const AppliedDeploy *deploy, const Array *later,
			 Array *known)
{
	NewCode code = {session, deploy, later, known};
	PGresult *objects;

	if (changes_policies(deploy))
		observe_tautologies(session, deploy);
	if (!may_have_new_objects(deploy))
		return;
	objects = applied_query(session, deploy, new_objects_sql);
	if (!PQgetisnull(objects, 0, 0) || !PQgetisnull(objects, 0, 1))
		try_objects(&code, objects);
	PQclear(objects);
}
