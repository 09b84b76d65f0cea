/*
 * sequences.c
 *		Sequences whose next value a table already has.
 *
 * A migration that copies ids, or gives a column a new sequence, succeeds.  It
 * is the next INSERT that fails, whether old code sends it or new.
 */
#include "postgres_fe.h"

#include "cli/base/query.h"
#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/sequences.h"
#include "cli/rehearsal/sql/sql.h"

/*
 * An id further than this above the sequence may be meant to stay out of its
 * way.
 */
#define NEAR 900

/* The columns of the queries that sequences.sql writes */
enum
{
	LAG_OID,
	LAG_SEQUENCE,
	LAG_TABLE,
	LAG_COLUMN,
	LAG_NEXT,
	LAG_NEAREST,
	LAG_HIGHEST,
	LAG_IS_UNIQUE
};

/* Call visit() with a row for each column that is ahead of its sequence. */
static bool
visit_lags(PGconn *session,
		   bool (*visit)(PGconn *, const PGresult *, const Array *),
		   const Array *scripts)
{
	PGresult *queries = scripts_have(scripts, TRAIT_MOVES_SEQUENCE) ||
								!scripts_are_only_ddl(scripts)
							? database_query(session, sequences_sql, NULL)
							: NULL;
	bool found = false;

	for (int i = 0; i < PQntuples(queries); i++)
	{
		PGresult *lag =
			database_query(session, PQgetvalue(queries, i, 0), NULL);

		found |= PQntuples(lag) > 0 && visit(session, lag, scripts);
		PQclear(lag);
	}
	PQclear(queries);
	return found;
}

/* Move a sequence past its column's highest value. */
static bool
catch_up(PGconn *session, const PGresult *lag, const Array *scripts)
{
	PQclear(database_query(session, "SELECT setval($1::oid, $2)",
						   (const char *[]){PQgetvalue(lag, 0, LAG_OID),
											PQgetvalue(lag, 0, LAG_HIGHEST),
											NULL}));
	return true;
}

void
sequences_catch_up(PGconn *session, const Array *scripts)
{
	visit_lags(session, catch_up, scripts);
}

/* Observe a sequence that will soon give a duplicate.  False if it will not. */
static bool
observe_lag(PGconn *session, const PGresult *lag, const Array *scripts)
{
	const char *table = PQgetvalue(lag, 0, LAG_TABLE);
	const char *next = PQgetvalue(lag, 0, LAG_NEXT);
	Clues clues = {.traits = TRAIT_MOVES_SEQUENCE};

	if (*PQgetvalue(lag, 0, LAG_IS_UNIQUE) != 't' ||
		strtod(PQgetvalue(lag, 0, LAG_NEAREST), NULL) - strtod(next, NULL) >
			NEAR)
		return false;
	array_append(&clues.names, table);
	array_append(&clues.names, PQgetvalue(lag, 0, LAG_SEQUENCE));
	array_append(&clues.names, PQgetvalue(lag, 0, LAG_COLUMN));
	observe(
		blame_by_clues(scripts, &clues), TRIAL_CLIENTS, OBSERVED_SEQUENCE,
		psprintf(
			"Sequence %s gives %s next, but %s.%s already has %s, so inserts will "
			"fail with a duplicate key. Call setval() once the rows are in place",
			PQgetvalue(lag, 0, LAG_SEQUENCE), next, table,
			PQgetvalue(lag, 0, LAG_COLUMN), PQgetvalue(lag, 0, LAG_NEAREST)));
	return true;
}

bool
sequences_observe(PGconn *session, const Array *scripts)
{
	return visit_lags(session, observe_lag, scripts);
}
