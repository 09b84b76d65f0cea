/*
 * old_code.c
 *		The trial of old code: what clients could do before a deploy, tried
 *		again after it.
 *
 * A statement that fails before the deploy is dropped, so a poor guess at a
 * value can hide a break but cannot invent one.  Row security changes what a
 * statement does without any error, so we compare its count of rows too.
 */
#include "postgres_fe.h"

#include "cli/base/query.h"
#include "cli/base/words.h"
#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/old_code.h"
#include "cli/rehearsal/sequences.h"

#define MISSING_NAMES "3F000 42703 42809 42883 42P01"

/*
 * Our fence, the time limit and a lack of resources say nothing of the deploy.
 */
#define NO_EVIDENCE LEFT_THE_SERVER " 53 57"

/* The result of classify() for an error that shows nothing */
#define NOTHING OBSERVED_APPLIED

typedef struct Retry
{
	PGconn *session;
	OldCode *old;
	const Array *scripts;
	PGresult *adapted; /* the statements as of now; NULL until needed */
	int *rows;		   /* each action's count of rows now, once it is tried */
	int action;
	bool is_adapted; /* is the action being tried in that form? */
	bool sequence_lags;
	Array said; /* what each observation so far was about */
} Retry;

/* Has a column of an action this value? */
static bool
action_has(const PGresult *statements, int action, ActionColumn column,
		   const char *value)
{
	return strcmp(PQgetvalue(statements, action, column), value) == 0;
}

/*
 * An UPDATE that changes nothing is only for when the one before it is refused.
 */
static bool
is_needless(const OldCode *old, int action)
{
	if (action == 0 || old->results[action - 1].error != NULL ||
		!action_has(old->statements, action, ACTION_VERB, "UPDATE") ||
		action_has(old->statements, action, ACTION_IS_WHOLE, "t"))
		return false;
	for (ActionColumn column = ACTION_ROLE; column <= ACTION_NAME; column++)
	{
		if (!action_has(old->statements, action, column,
						PQgetvalue(old->statements, action - 1, column)))
			return false;
	}
	return true;
}

OldCode
old_code_learn(PGconn *session, const MadeUpRows *rows)
{
	ServerError *untried = error_of_text("");
	OldCode old = {0};

	if (rows->affected == NULL)
		return old;
	actions_begin(session, rows);
	old.list = actions_list(session, rows->affected, rows);
	old.statements = actions_write(session, old.list);
	old.results = pg_malloc(PQntuples(old.statements) * sizeof(ActionResult));
	old.repeats = pg_malloc0(PQntuples(old.statements) * sizeof(ServerError *));
	for (int i = 0; i < PQntuples(old.statements); i++)
	{
		old.results[i] = PQgetisnull(old.statements, i, ACTION_STATEMENT) ||
								 is_needless(&old, i)
							 ? (ActionResult){untried}
							 : action_try(session, old.statements, i);
		if (old.results[i].error != NULL &&
			!error_depends_on_values(old.results[i].error))
			array_add_string(&old.errors, old.results[i].error->message);
		if (old.results[i].error == NULL &&
			action_has(old.statements, i, ACTION_VERB, "CALL"))
			old.repeats[i] = action_repeat(session, old.statements, i);
	}
	actions_end(session);
	return old;
}

/* Return a column of the current action, as it was before the deploy. */
static const char *
before(const Retry *retry, ActionColumn column)
{
	return PQgetvalue(retry->old->statements, retry->action, column);
}

/* Return one as it is after the deploy.  It may be NULL. */
static const char *
now(Retry *retry, ActionColumn column)
{
	if (retry->adapted == NULL)
		retry->adapted = actions_write(retry->session, retry->old->list);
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
			   scripts_have(retry->scripts, TRAIT_REVOKES);
	if (error_is(error, MISSING_NAMES))
		return strcmp(before(retry, ACTION_VERB), "CALL") == 0 ||
			   (!retry->is_adapted && has_changed(retry));
	return begins_with(error->message, "role \"");
}

/* Did the deploy drop the action's object only by CASCADE? */
static bool
is_cascaded(const Retry *retry)
{
	return scripts_have(retry->scripts, TRAIT_CASCADES) &&
		   !scripts_name(retry->scripts, before(retry, ACTION_NAME)) &&
		   !(scripts_have(retry->scripts, TRAIT_WIDE) &&
			 scripts_name(retry->scripts, before(retry, ACTION_SCHEMA)));
}

/*
 * Might an error about values be our own doing?  A statement that has lost its
 * key changes every row, and a data change may have deleted a parent or taken a
 * key that our values rely on.
 */
static bool
is_our_fault(const Retry *retry, const ServerError *error)
{
	if (!error_depends_on_values(error))
		return false;
	if (*before(retry, ACTION_IS_WHOLE) == 't' &&
		strcmp(before(retry, ACTION_VERB), "SELECT") != 0)
		return true;
	return (retry->is_adapted && !error_is(error, NOT_NULL_VIOLATION)) ||
		   (error_is(error, UNIQUE_VIOLATION " " FOREIGN_KEY_VIOLATION) &&
			(retry->sequence_lags || !scripts_are_only_ddl(retry->scripts)));
}

/*
 * Does a call fail only because its work is done?  A helper that adds a column
 * fails once the deploy has added it, just as it does when it is called twice.
 */
static bool
is_already_done(const Retry *retry, const ServerError *error)
{
	const ServerError *repeat = retry->old->repeats[retry->action];

	return repeat != NULL && strcmp(repeat->message, error->message) == 0;
}

/* Has row security refused a row? */
static bool
is_from_policy(const ServerError *error)
{
	return strstr(error->message, "row-level security") != NULL;
}

/*
 * Classify an action that row security now stops.  If a policy may let some of
 * its rows through, a real client's own rows may be those.  And policies that
 * are all for other roles, on a table that had none, are meant to keep it out.
 */
static ObservationKind
classify_denial(Retry *retry)
{
	const char *policies = now(retry, ACTION_POLICIES);

	if (strcmp(policies, "none") == 0)
		return OBSERVED_BROKEN;
	return strcmp(policies, "other commands") == 0 ||
				   (strcmp(policies, "other roles") == 0 &&
					strcmp(before(retry, ACTION_POLICIES), "off") != 0)
			   ? OBSERVED_DENIED
			   : OBSERVED_REJECTED;
}

/* Return the kind of observation that an error is, or NOTHING. */
static ObservationKind
classify(Retry *retry, const ServerError *error)
{
	if (error_is(error, NO_EVIDENCE) || is_our_fault(retry, error) ||
		is_already_done(retry, error))
		return NOTHING;
	if (was_left_out(before(retry, ACTION_NAME), is_removal(retry, error)))
		return NOTHING;
	if (is_removal(retry, error))
		return is_cascaded(retry) ? OBSERVED_CASCADED : OBSERVED_REMOVED;
	if (gaps_may_cause(error, before(retry, ACTION_STATEMENT)))
		return NOTHING;
	if (is_from_policy(error))
		return *error->context != '\0' ? OBSERVED_REJECTED
									   : classify_denial(retry);
	if (!error_depends_on_values(error))
		return OBSERVED_BROKEN;

	(void) now(retry, ACTION_COLUMNS);
	switch (
		action_refusal(retry->session, retry->adapted, retry->action, error))
	{
		case REFUSAL_OF_DEFAULTS:
		case REFUSAL_OF_SCHEMA:
			return OBSERVED_BROKEN;
		case REFUSAL_OF_NULLS:
			return OBSERVED_REQUIRED;
		default:
			return OBSERVED_REJECTED;
	}
}

static char *
describe(const Retry *retry)
{
	return action_describe(retry->session, retry->old->statements,
						   retry->action);
}

/* Is this the first observation of its kind about something? */
static bool
is_first(Retry *retry, ObservationKind kind, const char *about)
{
	return array_add_string(&retry->said, psprintf("%d %s", kind, about));
}

/* Observe the current action's error, unless an earlier action had the same. */
static void
observe_error(Retry *retry, const ServerError *error, ObservationKind kind)
{
	bool is_gone = kind == OBSERVED_REMOVED || kind == OBSERVED_CASCADED;
	const char *function = error_function(error);
	Clues clues = {.text = error->query};

	/* A constraint that always refuses also refuses some values. */
	if (!is_first(retry, kind,
				  is_gone ? before(retry, ACTION_OBJECT) : error->message) ||
		(kind == OBSERVED_REJECTED &&
		 array_has_string(&retry->old->errors, error->message)))
		return;
	if (kind != OBSERVED_REJECTED)
		array_add_string(&retry->old->errors, error->message);

	array_append(&clues.names, before(retry, ACTION_NAME));
	clues_add_quoted(&clues, error->message);
	if (function != NULL)
		array_append(&clues.names, unqualified(function));
	if (error_is(error, NOT_NULL_VIOLATION))
		clues.traits = TRAIT_REQUIRES;
	else if (is_from_policy(error))
		clues.traits = TRAIT_SETS_POLICY;
	else if (kind == OBSERVED_CASCADED)
		clues.traits = TRAIT_CASCADES;
	else if (is_gone || error_is(error, MISSING_NAMES))
		clues.traits = TRAIT_DROPS | TRAIT_RENAMES;

	observe(blame_by_clues(retry->scripts, &clues), TRIAL_CLIENTS, kind,
			psprintf(
				"Old code's %s worked before the deploy, and now fails%s%s: %s",
				describe(retry),
				kind == OBSERVED_REJECTED ? " for some values" : "",
				function ? psprintf(" in function %s", function) : "",
				error->message));
}

/* Observe a change in the rows that a role reaches, once for each table. */
static void
observe_reach(Retry *retry, ObservationKind kind, const char *change)
{
	Clues clues = {.traits = TRAIT_SETS_POLICY};

	array_append(&clues.names, before(retry, ACTION_NAME));
	if (is_first(retry, kind, before(retry, ACTION_OBJECT)) &&
		!was_left_out(before(retry, ACTION_NAME), true))
		observe(blame_by_clues(retry->scripts, &clues), TRIAL_CLIENTS, kind,
				psprintf("Old code's %s %s", describe(retry), change));
}

/*
 * Return a role's SELECT of the current action's object, or -1 if it has none.
 */
static int
select_by(const Retry *retry, const char *role)
{
	const PGresult *statements = retry->old->statements;

	for (int i = retry->action; i >= 0; i--)
	{
		if (action_has(statements, i, ACTION_OID, before(retry, ACTION_OID)) &&
			action_has(statements, i, ACTION_ROLE, role) &&
			action_has(statements, i, ACTION_VERB, "SELECT"))
			return i;
	}
	return -1;
}

/*
 * Compare the rows that a role reaches with those that it reached.  The
 * superuser, whose actions come first, reaches all.  A deploy that changes
 * data, or that sets a policy, may be meant to show more.
 */
static void
compare_reach(Retry *retry)
{
	int had = retry->old->results[retry->action].rows;
	int has = retry->rows[retry->action];
	bool keeps_rows = scripts_are_only_ddl(retry->scripts);
	int all = has != had ? select_by(retry, PQuser(retry->session)) : -1;
	ObservationKind denial;

	if (all < 0 || retry->rows[all] == 0)
		return;
	if (has == retry->rows[all] && has > had &&
		had < retry->old->results[all].rows &&
		*before(retry, ACTION_IS_WHOLE) == 't')
		observe_reach(
			retry,
			keeps_rows && !scripts_have(retry->scripts, TRAIT_SETS_POLICY)
				? OBSERVED_EXPOSED
				: OBSERVED_MAYBE_EXPOSED,
			psprintf(
				"reached %d of the %d rows before the deploy, and now reaches all",
				had, retry->old->results[all].rows));
	if (has > 0)
		return;
	if ((denial = classify_denial(retry)) != OBSERVED_REJECTED)
		observe_reach(
			retry, denial,
			denial == OBSERVED_BROKEN
				? "worked before the deploy, and now fails: row-level security is on with no policy, and hides every row"
				: "reached rows before the deploy. No policy now lets it reach any, so it does nothing, with no error");
	else if (keeps_rows)
		observe_reach(
			retry, denial,
			"reached made-up rows before the deploy, and now reaches none");
}

/*
 * A policy may refuse our INSERT and yet take a real client's.  If the role had
 * rows of its own, and now has no policy for INSERT at all, it has lost that.
 */
static void
retry_refused(Retry *retry, const ServerError *error)
{
	int select;

	if (!is_from_policy(error) ||
		strcmp(before(retry, ACTION_VERB), "INSERT") != 0 ||
		strcmp(before(retry, ACTION_POLICIES), "some") != 0)
		return;
	select = select_by(retry, before(retry, ACTION_ROLE));
	if (select >= 0 && retry->old->results[select].rows > 0 &&
		classify_denial(retry) == OBSERVED_DENIED)
		observe_reach(
			retry, OBSERVED_DENIED,
			"had a policy before the deploy, and now has none, so it always fails");
}

/*
 * If the deploy has removed something that the action names, we also try it
 * without that.  So we find what the removal breaks besides.
 */
static void
retry_action(Retry *retry)
{
	ActionResult result =
		action_try(retry->session,
				   retry->is_adapted ? retry->adapted : retry->old->statements,
				   retry->action);
	ObservationKind kind =
		result.error ? classify(retry, result.error) : NOTHING;

	retry->rows[retry->action] = result.rows;
	if (result.error == NULL &&
		!action_is_superusers(retry->session, retry->old->statements,
							  retry->action) &&
		strcmp(before(retry, ACTION_VERB), "CALL") != 0)
		compare_reach(retry);
	if (kind == NOTHING)
		return;

	observe_error(retry, result.error, kind);
	if (retry->is_adapted || !has_changed(retry) ||
		now(retry, ACTION_STATEMENT) == NULL)
		return;
	retry->is_adapted = true;
	retry_action(retry);
	retry->is_adapted = false;
}

void
old_code_retry(PGconn *session, OldCode *old, const MadeUpRows *rows)
{
	Retry retry = {session, old, rows->scripts,
				   .sequence_lags = sequences_observe(session, rows->scripts)};

	if (old->list == NULL)
		return;
	retry.rows = pg_malloc0(PQntuples(old->statements) * sizeof(int));
	actions_begin(session, rows);
	for (; retry.action < PQntuples(old->statements); retry.action++)
	{
		const ServerError *error = old->results[retry.action].error;

		if (error == NULL)
			retry_action(&retry);
		else
			retry_refused(&retry, error);
	}
	actions_end(session);
	PQclear(retry.adapted);
	pg_free(retry.rows);
}

void
old_code_free(OldCode *old)
{
	pg_free(old->list);
	PQclear(old->statements);
	pg_free(old->results);
	pg_free(old->repeats);
	*old = (OldCode){0};
}
