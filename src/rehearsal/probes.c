/*
 * probes.c
 *		Two functions for the SQL by which the command compares databases.
 *
 * The command declares them in pg_temp, so they are no part of the extension.
 * Each returns null if the server raises an error, and changes nothing.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/builtins.h"

#include "compat.h"
#include "rehearsal/attempt.h"

PG_FUNCTION_INFO_V1(idemkey_evaluate);
PG_FUNCTION_INFO_V1(idemkey_implies);

typedef struct Probe
{
	const char *query;
	const char *value; /* the result of evaluate(), or NULL */
	bool truth;		   /* the result of implies() */
} Probe;

static void
run_query(void *arg)
{
	Probe *probe = arg;
	MemoryContext caller = CurrentMemoryContext;
	const char *value = NULL;

	SPI_connect();
	if (SPI_execute(probe->query, false, 1) == SPI_OK_SELECT &&
		SPI_processed > 0)
		value = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
	probe->value = value ? MemoryContextStrdup(caller, value) : NULL;
	SPI_finish();
}

/* evaluate(query text) RETURNS text: the first value of a query's result */
Datum
idemkey_evaluate(PG_FUNCTION_ARGS)
{
	Probe probe = {text_to_cstring(PG_GETARG_TEXT_PP(0))};

	if (attempt(run_query, &probe, false) != NULL || probe.value == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(probe.value));
}

/* Put an output column in the form in which the planner has conditions. */
static List *
as_conditions(const TargetEntry *column)
{
	return make_ands_implicit(canonicalize_qual(
		(Expr *) eval_const_expressions(NULL, (Node *) column->expr), false));
}

/* Does the query's first output column imply its second? */
static void
prove(void *arg)
{
	Probe *probe = arg;
	Query *query = parse_analyze_fixedparams(
		linitial(raw_parser(probe->query, RAW_PARSE_DEFAULT)), probe->query,
		NULL, 0, NULL);

	probe->truth =
		predicate_implied_by(as_conditions(lsecond(query->targetList)),
							 as_conditions(linitial(query->targetList)), false);
}

/*
 * implies(relation text, first text, second text) RETURNS boolean: can the
 * planner prove that each row which meets the first condition meets the second?
 */
Datum
idemkey_implies(PG_FUNCTION_ARGS)
{
	Probe probe = {psprintf("SELECT %s, %s FROM %s",
							text_to_cstring(PG_GETARG_TEXT_PP(1)),
							text_to_cstring(PG_GETARG_TEXT_PP(2)),
							text_to_cstring(PG_GETARG_TEXT_PP(0)))};

	if (attempt(prove, &probe, false) != NULL)
		PG_RETURN_NULL();
	PG_RETURN_BOOL(probe.truth);
}
