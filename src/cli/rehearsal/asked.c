/*
 * asked.c
 *		Comparing what each statement asks for with what the deploy has done.
 *
 * IF [NOT] EXISTS, an exception handler and ROLLBACK all let a file succeed
 * without a statement's work.  That is harmless if the schema is as the
 * statement wants it anyway, so we look at the schema after the whole deploy.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "cli/base/query.h"
#include "cli/base/words.h"
#include "cli/rehearsal/asked.h"
#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/error_names.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stand_ins.h"

#define MOST_DIFFERENCES 3

/* Errors about a name or the syntax, which no value has a part in */
#define WRONG_NAMES "42 3F000"

/*
 * Has the deploy gone on to alter or drop something that it names so?  Then the
 * schema need not be as the earlier statement asked.
 */
static bool
is_changed_later(const AppliedDeploy *deploy, int position, const char *name)
{
	const RunEvent *skipped = deploy->events.items[position];

	while (position > 0 &&
		   ((RunEvent *) deploy->events.items[position - 1])->statement ==
			   skipped->statement)
		position--;
	for (; position < deploy->events.count; position++)
	{
		const RunEvent *event = deploy->events.items[position];

		if ((event_is(event, EVENT_DROPPED) ||
			 (event_is(event, EVENT_ALTERED) &&
			  (event->other == RelationRelationId ||
			   statement_has(event->statement, TRAIT_RENAMES)))) &&
			statement_names(event->statement, name))
			return true;
	}
	return false;
}

/* Would the same block have gone on to drop or rename what has this name? */
static bool
is_removed_by_block(const AppliedDeploy *deploy, int position, const char *name)
{
	const RunEvent *skipped = deploy->events.items[position];

	while (++position < deploy->events.count)
	{
		const RunEvent *event = deploy->events.items[position];

		if (event->statement != skipped->statement)
			break;
		if (event_is(event, EVENT_SKIPPED) && event->number == 1 &&
			text_mentions(event->text, name))
			return true;
	}
	return false;
}

/*
 * Return the kind of observation for an object that is not as asked.  It is in
 * doubt if a placeholder names its schema, and the deploy has looked along the
 * search path in vain.  The real path may well have that schema.
 */
static ObservationKind
kind_for(const AppliedDeploy *deploy, const char *object)
{
	return schema_of(object) != NULL &&
				   gaps_have(GAP_SCHEMA, schema_of(object)) &&
				   events_find(&deploy->events, EVENT_MISSED, InvalidOid, 1,
							   NULL) != NULL
			   ? OBSERVED_MAYBE_NOT_DONE
			   : OBSERVED_NOT_DONE;
}

/*
 * Run a skipped statement elsewhere.  Return the result of wanted.sql, or NULL.
 */
static PGresult *
compare_with_wanted(PGconn *session, const RunEvent *skipped)
{
	PGresult *differences = NULL;
	PGresult *built;

	PQclear(database_query(
		session, "BEGIN; SET LOCAL session_replication_role = replica", NULL));
	PQclear(database_query(session,
						   "SELECT set_config('search_path', $1, true)",
						   (const char *[]){skipped->name, NULL}));
	built = database_query(session, "SELECT * FROM pg_temp.build_elsewhere($1)",
						   (const char *[]){skipped->text, NULL});
	if (PQntuples(built) > 0)
		differences =
			database_query(session, wanted_sql,
						   (const char *[]){PQgetvalue(built, 0, 0),
											PQgetvalue(built, 0, 1), NULL});
	PQclear(built);
	PQclear(database_query(session, "ROLLBACK", NULL));
	return differences;
}

/*
 * "said" has the differences so far, since a block's statement may come twice.
 */
static void
observe_skipped(PGconn *session, const AppliedDeploy *deploy, int position,
				Array *said)
{
	const RunEvent *skipped = deploy->events.items[position];
	PGresult *differences = compare_with_wanted(session, skipped);
	StringInfoData text;
	int count = 0;

	initStringInfo(&text);
	for (int row = 0; row < PQntuples(differences); row++)
	{
		const char *name = PQgetvalue(differences, row, 0);
		const char *difference = PQgetvalue(differences, row, 1);

		if (is_changed_later(deploy, position, name) ||
			is_removed_by_block(deploy, position, name) ||
			stand_ins_know(PQgetvalue(differences, row, 2)) ||
			!array_add_string(said, pg_strdup(difference)))
			continue;
		if (++count <= MOST_DIFFERENCES)
			appendStringInfo(&text, "%s%s", count > 1 ? "; " : "", difference);
	}
	if (count > MOST_DIFFERENCES)
		appendStringInfo(&text, "; and %d more", count - MOST_DIFFERENCES);
	if (count > 0)
		observe(
			blame_event(skipped), TRIAL_ONCE,
			kind_for(deploy, PQgetvalue(differences, 0, 2)),
			psprintf(
				"This is skipped or undone, since a name is taken or missing, and the schema is not as it asks: %s",
				text.data));
	PQclear(differences);
}

/*
 * Observe an error that a statement caught.  A handler for that very error
 * shows that its author expected it, and an error about values may be our
 * doing.
 */
static void
observe_swallowed(const RunEvent *event)
{
	ServerError *error = error_of_text(event->text);
	const char *name;
	bool is_certain;

	error->sqlstate = event->name;
	name = missing_name(error);
	if (!statement_has(event->statement, TRAIT_BLOCK) ||
		!error_is(error, WRONG_NAMES " 22 23") ||
		error_is(error, INSUFFICIENT_PRIVILEGE) ||
		begins_with(error->message, "role \"") ||
		(name != NULL && stand_ins_know(name)) ||
		gaps_may_cause(error, event->statement->names))
		return;
	is_certain = error_is(error, WRONG_NAMES) &&
				 !error_depends_on_values(error) &&
				 statement_has(event->statement, TRAIT_CATCHES_ALL);
	observe(
		blame_event(event), TRIAL_ONCE,
		is_certain ? OBSERVED_NOT_DONE : OBSERVED_MAYBE_NOT_DONE,
		psprintf(
			"A statement in this block fails, and its handler hides that: %s",
			event->text));
}

/* Observe the objects that a drop seems to have meant, and has missed. */
static void
observe_missed(PGconn *session, const AppliedDeploy *deploy)
{
	PGresult *left = applied_query(session, deploy, leftovers_sql);

	for (int row = 0; row < PQntuples(left); row++)
	{
		const char *name = result_text(left, row, 1);

		/* A deploy that names the object knows of it. */
		if ((name == NULL || !scripts_name(deploy->scripts, name)) &&
			!stand_ins_know(PQgetvalue(left, row, 3)))
			observe(
				blame_event(applied_event(deploy, PQgetvalue(left, row, 0))),
				TRIAL_ONCE, kind_for(deploy, PQgetvalue(left, row, 3)),
				pg_strdup(PQgetvalue(left, row, 2)));
	}
	PQclear(left);
}

/* Does a later statement of a script do the same as this one? */
static bool
is_repeated(const SentScript *script, int index, int from)
{
	for (int i = from; i < script->count; i++)
	{
		if (strcmp(script->statements[i].names,
				   script->statements[index].names) == 0)
			return true;
	}
	return false;
}

/* Observe each ROLLBACK that undoes work which the file does not do again. */
static void
observe_rollbacks(const ScriptRun *run)
{
	const SentScript *script = run->script;

	for (int end = 0; end < run->reached; end++)
	{
		int undone = -1;

		for (int i = end - 1;
			 statement_has(&script->statements[end], TRAIT_ROLLS_BACK) &&
			 i >= 0 && run->reports[i].is_uncommitted;
			 i--)
		{
			const SentStatement *statement = &script->statements[i];

			if (!statement_has(statement, TRAIT_INERT) &&
				(statement_has(statement,
							   TRAIT_DDL | TRAIT_CHANGES_DATA | TRAIT_BLOCK) ||
				 run->reports[i].wrote_rows) &&
				!is_repeated(script, i, end))
				undone = statement->line;
		}
		if (undone > 0)
			observe(
				blame_line(script->file, script->statements[end].line),
				TRIAL_ONCE, OBSERVED_UNDONE,
				psprintf(
					"This undoes the file's work from line %d on, and the file still counts as applied",
					undone));
	}
}

void
asked_observe(PGconn *session, const AppliedDeploy *deploy)
{
	Array said = {0};

	for (int i = 0; i < deploy->events.count; i++)
	{
		const RunEvent *event = deploy->events.items[i];

		if (event_is(event, EVENT_SKIPPED))
			observe_skipped(session, deploy, i, &said);
		else if (event_is(event, EVENT_ERROR))
			observe_swallowed(event);
	}
	if (events_have(&deploy->events, EVENT_MISSED))
		observe_missed(session, deploy);
	for (int i = 0; i < deploy->runs.count; i++)
		observe_rollbacks(deploy->runs.items[i]);
}
