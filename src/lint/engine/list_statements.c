/*
 * list_statements.c
 *		idemkey.list_statements(): the statements for "idemkey rehearse" to
 *		run.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lint/engine/files.h"
#include "lint/source/send.h"

PG_FUNCTION_INFO_V1(idemkey_list_statements);

/*
 * Does ALTER COLUMN TYPE compute new values?  A USING clause that only casts
 * does not count, since it gives the same value however often it runs.
 */
static bool
computes_values(const AlterTableStmt *statement)
{
	foreach_ptr (const AlterTableCmd, command, statement->cmds)
	{
		const Node *value = command->subtype == AT_AlterColumnType
								? castNode(ColumnDef, command->def)->raw_default
								: NULL;

		while (value != NULL && IsA(value, TypeCast))
			value = ((const TypeCast *) value)->arg;
		if (value != NULL && !IsA(value, ColumnRef))
			return true;
	}
	return false;
}

static bool
is_data_change(const Node *tree)
{
	if (IsA(tree, AlterTableStmt))
		return computes_values((const AlterTableStmt *) tree);
	return IsA(tree, InsertStmt) || IsA(tree, UpdateStmt) ||
		   IsA(tree, DeleteStmt) || IsA(tree, MergeStmt) || IsA(tree, CallStmt);
}

/*
 * Does a statement contain a data change?  Rehearsal observes the writes that
 * run, but would miss one inside a loop that finds no rows.
 */
static bool
means_to_change_data(const char *statement)
{
	foreach_ptr (Node, tree, statement ? body_trees("sql", statement) : NIL)
		if (is_data_change(tree))
			return true;
	return false;
}

static Datum
text_or_null(const char *string)
{
	return string ? CStringGetTextDatum(string) : (Datum) 0;
}

static void
return_statement(ReturnSetInfo *set, const Sent *sent)
{
	Datum values[] = {
		Int32GetDatum(sent->line),
		text_or_null(sent->statement),
		text_or_null(sent->data),
		text_or_null(sent->unsendable),
		BoolGetDatum(sent->resumes),
		BoolGetDatum(means_to_change_data(sent->statement)),
	};
	bool nulls[lengthof(values)] = {false, !sent->statement, !sent->data,
									!sent->unsendable};

	tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
}

/* list_statements(files, options, down), where files has one element */
Datum
idemkey_list_statements(PG_FUNCTION_ARGS)
{
	Options options = options_read(PG_GETARG_JSONB_P(1));
	List *deploys = files_read(PG_GETARG_JSONB_P(0), &options);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey statement", ALLOCSET_DEFAULT_SIZES);
	Script script;
	RuleSet ignored;

	InitMaterializedSRF(fcinfo, 0);
	if (deploys == NIL)
		PG_RETURN_VOID();

	file_open(linitial(linitial(deploys)), &options, &script, &ignored);
	foreach_ptr (Sent, sent, script_to_send(&script, PG_GETARG_BOOL(2)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		return_statement((ReturnSetInfo *) fcinfo->resultinfo, sent);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	PG_RETURN_VOID();
}
