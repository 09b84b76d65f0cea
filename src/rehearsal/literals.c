/*
 * literals.c
 *		Asking whether a constraint refuses a function's own literals.
 *
 * A constraint may refuse a function's write only for the values that we made
 * up.  But the write can never succeed if every column of the constraint gets a
 * literal, or is left to a default that is one.  The command declares this
 * function in pg_temp, so it is no part of the extension:
 *
 *	refuses_literals(statement text) RETURNS boolean
 *
 * It runs the statement, and says whether that fails so.  It changes nothing.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/spi.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/plancache.h"

#include "rehearsal/attempt.h"
#include "rehearsal/watch/errors.h"
#include "rehearsal/watch/events.h"

PG_FUNCTION_INFO_V1(idemkey_refuses_literals);

/*
 * The INSERTs and UPDATEs that functions have parsed, with the last one first
 */
static List *writes;
static const char *own_statement;
static MemoryContext own_context;

/* post_parse_analyze_hook */
static void
remember_write(ParseState *state, Query *query, JumbleState *jumble)
{
	MemoryContext caller = MemoryContextSwitchTo(own_context);

	if ((query->commandType == CMD_INSERT ||
		 query->commandType == CMD_UPDATE) &&
		strcmp(state->p_sourcetext, own_statement) != 0)
		writes = lcons(copyObject(query), writes);
	MemoryContextSwitchTo(caller);
}

static void
run_own_statement(void *arg)
{
	SPI_connect();
	SPI_execute(own_statement, false, 0);
	SPI_finish();
}

static const Query *
last_write_of(Oid relid)
{
	foreach_ptr (const Query, query, writes)
		if (rt_fetch(query->resultRelation, query->rtable)->relid == relid)
			return query;
	return NULL;
}

/* Does a write store a literal in a column, or leave it to such a default? */
static bool
stores_literal(const Query *write, Oid relid, AttrNumber column)
{
	const TargetEntry *target = get_tle_by_resno(write->targetList, column);
	Node *value = target ? (Node *) target->expr : NULL;

	if (write->onConflict != NULL &&
		get_tle_by_resno(write->onConflict->onConflictSet, column) != NULL)
		return false;
	if (target == NULL && write->commandType == CMD_UPDATE)
		return false;
	if (target == NULL)
	{
		Relation table = table_open(relid, AccessShareLock);

		value = build_column_default(table, column);
		table_close(table, AccessShareLock);
	}
	return value == NULL || IsA(eval_const_expressions(NULL, value), Const);
}

Datum
idemkey_refuses_literals(PG_FUNCTION_ARGS)
{
	post_parse_analyze_hook_type hook = post_parse_analyze_hook;
	const ErrorData *volatile error = NULL;
	List *columns;

	writes = NIL;
	own_statement = text_to_cstring(PG_GETARG_TEXT_PP(0));
	own_context = CurrentMemoryContext;

	/* A function that has run already must parse its statements again. */
	ResetPlanCache();
	post_parse_analyze_hook = remember_write;
	PG_TRY();
	{
		error = attempt(run_own_statement, NULL, false);
	}
	PG_FINALLY();
	{
		post_parse_analyze_hook = hook;
	}
	PG_END_TRY();

	columns = error ? errors_refused_columns(error, false) : NIL;
	foreach_ptr (const WatchEvent, column, columns)
	{
		const Query *write = last_write_of(column->oid);

		if (write == NULL ||
			!stores_literal(write, column->oid, column->number))
			PG_RETURN_BOOL(false);
	}
	PG_RETURN_BOOL(columns != NIL);
}
