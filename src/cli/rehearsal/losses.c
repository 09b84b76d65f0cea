/*
 * losses.c
 *		Comparing each object before a deploy with the one that has its name
 *		after.
 *
 * A table, a column or a view that is made again still answers to its name, so
 * old code does not fail.  It may yet have lost its values, a key or a trigger.
 * parts.sql lists what each object has, and losses.sql compares two such lists.
 */
#include "postgres_fe.h"

#include "cli/base/query.h"
#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/leave_out.h"
#include "cli/rehearsal/losses.h"
#include "cli/rehearsal/sql/sql.h"

/* The columns of losses.sql */
enum
{
	LOSS_KIND,
	LOSS_EVENT,
	LOSS_NAME,
	LOSS_WORD, /* a statement that has this word gives the part up openly */
	LOSS_MESSAGE
};

static const struct
{
	const char *name;
	ObservationKind kind;
} kinds[] = {{"data", OBSERVED_LOST_DATA},
			 {"some data", OBSERVED_MAYBE_LOST_DATA},
			 {"emptied", OBSERVED_EMPTIED},
			 {"key", OBSERVED_LOST_KEY},
			 {"dropped key", OBSERVED_DROPPED_KEY},
			 {"part", OBSERVED_LOST_PART}};

/*
 * Return parts.sql's list for some OIDs, and for the names in an earlier list.
 */
static char *
list_parts(PGconn *session, const char *oids, const char *earlier)
{
	return database_value(session, parts_sql,
						  (const char *[]){oids, earlier, NULL});
}

/* Can a statement drop, replace or empty anything, or call what can? */
static bool
may_remove(const Array *scripts)
{
	for (int i = 0; i < scripts->count; i++)
	{
		if (!script_has_only(scripts->items[i], TRAIT_DDL | TRAIT_DML))
			return true;
	}
	return scripts_have(scripts, TRAIT_DROPS | TRAIT_DROPS_CONSTRAINT |
									 TRAIT_RENAMES | TRAIT_REPLACES |
									 TRAIT_SETS_POLICY);
}

char *
losses_prepare(PGconn *session, const Array *scripts, const char *oids)
{
	return oids != NULL && may_remove(scripts) ? list_parts(session, oids, "[]")
											   : NULL;
}

/* Observe one row of losses.sql, unless its statement asks for that loss. */
static void
observe_loss(const AppliedDeploy *deploy, const PGresult *losses, int row)
{
	const RunEvent *event =
		applied_event(deploy, PQgetvalue(losses, row, LOSS_EVENT));
	const char *word = result_text(losses, row, LOSS_WORD);
	int i = 0;

	if ((word != NULL && statement_names(event->statement, word)) ||
		was_left_out(PQgetvalue(losses, row, LOSS_NAME), true))
		return;
	while (strcmp(kinds[i].name, PQgetvalue(losses, row, LOSS_KIND)) != 0)
		i++;
	observe(blame_event(event), TRIAL_ONCE,
			kinds[i].kind == OBSERVED_LOST_DATA && deploy->may_write_more
				? OBSERVED_MAYBE_LOST_DATA
				: kinds[i].kind,
			pg_strdup(PQgetvalue(losses, row, LOSS_MESSAGE)));
}

void
losses_observe(PGconn *session, const AppliedDeploy *deploy, const char *before)
{
	const Array *events = &deploy->events;
	char *after;
	PGresult *losses;

	if (before == NULL || !(events_have(events, EVENT_CREATED) ||
							events_have(events, EVENT_ALTERED) ||
							events_have(events, EVENT_DROPPED) ||
							events_have(events, EVENT_EMPTIED) ||
							events_have(events, EVENT_UNSECURED)))
		return;
	after = list_parts(session, "{}", before);
	losses = database_query(
		session, losses_sql,
		(const char *[]){before, after, events_for_query(events), NULL});
	for (int row = 0; row < PQntuples(losses); row++)
		observe_loss(deploy, losses, row);
	PQclear(losses);
	pg_free(after);
}
