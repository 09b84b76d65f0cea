/*
 * applied.c
 *		A deploy whose files have each run once.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/base/query.h"
#include "cli/rehearsal/applied.h"

void
applied_add(AppliedDeploy *deploy, const ScriptRun *run)
{
	array_append(&deploy->runs, run);
	for (int i = 0; i < run->events.count; i++)
		array_append(&deploy->events, run->events.items[i]);
	for (int i = 0; i < run->reached; i++)
	{
		const SentStatement *statement = &run->script->statements[i];

		deploy->may_write_more |= statement->left_out != NULL
									  ? !statement_has(statement, TRAIT_DDL)
									  : !statement_has(statement, TRAIT_DML) &&
											run_why_idle(run, i) != NULL;
	}
}

bool
applied_created(const AppliedDeploy *deploy, Oid oid, int column)
{
	return events_find(&deploy->events, EVENT_CREATED, oid, column, NULL) !=
		   NULL;
}

PGresult *
applied_query(PGconn *session, const AppliedDeploy *deploy, const char *query)
{
	return database_query(
		session, query,
		(const char *[]){events_for_query(&deploy->events), NULL});
}

const RunEvent *
applied_event(const AppliedDeploy *deploy, const char *position)
{
	return deploy->events.items[strtoint(position, NULL, 10)];
}
