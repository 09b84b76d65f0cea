/*
 * row_sql.c
 *		Changing one row of our tables by an SQL statement, so that the table's
 *		triggers fire and its constraints are checked.
 *
 * The statement runs as if through a view: privileges are checked as the
 * table's owner, and triggers run as the caller.  It names no function or
 * operator that the caller's search_path could replace.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "ledger/row_sql.h"
#include "ledger/table.h"

/* A DestReceiver that keeps the ctid which the statement returns */
typedef struct TidReceiver
{
	DestReceiver receiver;
	ItemPointerData tid;
} TidReceiver;

static bool
receive_tid(TupleTableSlot *slot, DestReceiver *receiver)
{
	bool isnull;

	((TidReceiver *) receiver)->tid =
		*(ItemPointer) DatumGetPointer(slot_getattr(slot, 1, &isnull));
	return true;
}

/*
 * Build the INSERT, UPDATE or DELETE. $1 is the old row's ctid, and the
 * following parameters are the new row's columns.
 */
static char *
statement_text(Relation relation, bool has_old, bool has_new)
{
	TupleDesc columns = RelationGetDescr(relation);
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 !has_old  ? "INSERT INTO idemkey.%s VALUES ("
					 : has_new ? "UPDATE idemkey.%s SET "
							   : "DELETE FROM idemkey.%s",
					 quote_identifier(RelationGetRelationName(relation)));
	for (int i = 0; has_new && i < columns->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(columns, i)->attname);

		appendStringInfoString(&sql, i > 0 ? ", " : "");
		if (has_old)
			appendStringInfo(&sql, "%s = ", quote_identifier(name));
		appendStringInfo(&sql, "$%d", i + 2);
	}
	appendStringInfo(&sql, "%s RETURNING ctid",
					 has_old ? " WHERE ctid OPERATOR(pg_catalog.=) $1" : ")");
	return sql.data;
}

static ParamListInfo
statement_parameters(ItemPointer old, TupleTableSlot *new)
{
	int ncolumns = new != NULL ? new->tts_tupleDescriptor->natts : 0;
	ParamListInfo bound = makeParamList(1 + ncolumns);

	bound->params[0] = (ParamExternData){
		.value = PointerGetDatum(old), .isnull = old == NULL, .ptype = TIDOID};
	for (int i = 0; i < ncolumns; i++)
		bound->params[1 + i] = (ParamExternData){
			.value = new->tts_values[i],
			.isnull = new->tts_isnull[i],
			.ptype = TupleDescAttr(new->tts_tupleDescriptor, i)->atttypid};
	return bound;
}

/*
 * Plan the statement so that privileges are checked as the table's owner.
 * own_table_open() refuses a table with rules, so rewriting gives one query.
 */
static PlannedStmt *
plan_as_owner(Relation relation, const char *sql, ParamListInfo bound)
{
	RawStmt *tree = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));
	Oid *types = palloc(bound->numParams * sizeof(Oid));
	Query *query;

	for (int i = 0; i < bound->numParams; i++)
		types[i] = bound->params[i].ptype;
	query = parse_analyze_fixedparams(tree, sql, types, bound->numParams, NULL);
	permissions_of(query, rt_fetch(query->resultRelation, query->rtable))
		->checkAsUser = relation->rd_rel->relowner;
	return pg_plan_query(linitial(pg_rewrite_query(query)), sql, 0, NULL);
}

/*
 * Run the plan, and return the ctid of the row that it wrote or deleted.  The
 * ctid is invalid if a trigger skipped the row.  We use the latest snapshot,
 * because the old row may be newer than the transaction's snapshot.
 */
static ItemPointerData
run_plan(PlannedStmt *plan, const char *sql, ParamListInfo bound)
{
	TidReceiver result = {.receiver = *None_Receiver};
	QueryDesc *query;

	result.receiver.receiveSlot = receive_tid;
	PushCopiedSnapshot(GetLatestSnapshot());
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
							&result.receiver, bound, NULL, 0);
	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	return result.tid;
}

/* Is the row at "tid" still there, with the values that we gave it? */
static bool
is_stored(Relation relation, ItemPointer tid, TupleTableSlot *wanted)
{
	TupleDesc columns = RelationGetDescr(relation);
	TupleTableSlot *stored = table_slot_create(relation, NULL);
	bool same =
		table_tuple_fetch_row_version(relation, tid, SnapshotSelf, stored);

	for (int i = 0; same && i < columns->natts; i++)
	{
		bool isnull;
		Datum value = slot_getattr(stored, i + 1, &isnull);

		same = isnull == wanted->tts_isnull[i] &&
			   (isnull || datum_image_eq(value, wanted->tts_values[i],
										 TupleDescAttr(columns, i)->attbyval,
										 TupleDescAttr(columns, i)->attlen));
	}
	ExecDropSingleTupleTableSlot(stored);
	return same;
}

/*
 * Insert "new" if "old" is not valid, delete "old" if "new" is NULL, or else
 * update "old" to "new", and set the ctid of "new".  A trigger may observe the
 * change or raise an error. If it skips or alters the row, a key could be lost,
 * so we raise an error.
 */
void
row_change_by_sql(Relation relation, ItemPointer old, TupleTableSlot *new)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	char *sql = statement_text(relation, ItemPointerIsValid(old), new != NULL);
	ParamListInfo bound = statement_parameters(old, new);
	ItemPointerData tid;

	CommandCounterIncrement();
	tid = run_plan(plan_as_owner(relation, sql, bound), sql, bound);
	CommandCounterIncrement();

	if (!ItemPointerIsValid(&tid) ||
		(new != NULL && !is_stored(relation, &tid, new)))
		own_table_refuse(relation, "has a trigger that skips or changes rows");
	if (new != NULL)
		new->tts_tid = tid;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
