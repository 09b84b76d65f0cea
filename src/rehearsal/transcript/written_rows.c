/*
 * written_rows.c
 *		Seeing the rows that a query inserts or updates.
 *
 * A tool may note a migration with a constant, a parameter, an expression or a
 * call of its own function.  To get the value in every case, we put a tap
 * between ModifyTable and the plan node that feeds it.  For an UPDATE, that
 * node gives only the columns that are assigned.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "optimizer/optimizer.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "rehearsal/transcript/written_rows.h"

#define MAX_ROWS 1000

/* A longer string is not the name of a migration. */
#define MAX_VALUE_BYTES 512

typedef struct TappedColumn
{
	const char *name;
	int position; /* in the node's tuples */
	bool is_integer;
	Oid output;
} TappedColumn;

/* It is in its query's memory, and leaves the list when that is freed. */
typedef struct Tap
{
	dlist_node link;
	MemoryContextCallback unlink;
	PlanState *node;
	ExecProcNodeMtd next_row;
	Oid table;
	List *columns;
	TranscriptEntry *const *entry;
} Tap;

static dlist_head taps = DLIST_STATIC_INIT(taps);

static void
append_value(StringInfo row, const TappedColumn *column, TupleTableSlot *slot)
{
	bool is_null;
	Datum value = slot_getattr(slot, column->position + 1, &is_null);
	int length =
		TupleDescAttr(slot->tts_tupleDescriptor, column->position)->attlen;
	const char *text;

	if (is_null ||
		(length == -1 && toast_raw_datum_size(value) > MAX_VALUE_BYTES))
		return;
	text = OidOutputFunctionCall(column->output, value);
	if (row->data[row->len - 1] != '{')
		appendStringInfoChar(row, ',');
	escape_json(row, column->name);
	appendStringInfoChar(row, ':');
	if (column->is_integer)
		appendStringInfoString(row, text);
	else
		escape_json(row, text);
}

static void
add_row(const Tap *tap, TupleTableSlot *slot)
{
	StringInfoData row;

	initStringInfo(&row);
	appendStringInfo(&row, "{\"oid\":%u,\"table\":", tap->table);
	escape_json(&row, entry_table_name(tap->table));
	appendStringInfoString(&row, ",\"values\":{");
	foreach_ptr (const TappedColumn, column, tap->columns)
		append_value(&row, column, slot);
	appendStringInfoString(&row, "}}");
	entry_add_row(*tap->entry, row.data);
	pfree(row.data);
}

/* The ExecProcNode method of a node that has a tap */
static TupleTableSlot *
next_tapped_row(PlanState *node)
{
	dlist_iter each;

	dlist_foreach (each, &taps)
	{
		const Tap *tap = dlist_container(Tap, link, each.cur);
		TupleTableSlot *slot;

		if (tap->node != node)
			continue;
		slot = tap->next_row(node);
		if (!TupIsNull(slot) && *tap->entry != NULL &&
			list_length((*tap->entry)->rows) < MAX_ROWS)
			add_row(tap, slot);
		return slot;
	}
	elog(ERROR, "plan node has no tap");
}

/*
 * Add a column if it could name a migration.  A serial column could not, though
 * its values are the numbers of files such as 0001_initial.py.
 */
static void
add_column(Tap *tap, const TargetEntry *source, Form_pg_attribute attribute)
{
	Oid type = getBaseType(attribute->atttypid);
	TappedColumn *column = palloc(sizeof(TappedColumn));
	char category;
	bool ignored;

	*column =
		(TappedColumn){NameStr(attribute->attname), source->resno - 1,
					   type == INT2OID || type == INT4OID || type == INT8OID};
	get_type_category_preferred(type, &category, &ignored);
	getTypeOutputInfo(type, &column->output, &ignored);
	if ((column->is_integer || type == NUMERICOID ||
		 category == TYPCATEGORY_STRING) &&
		!contain_volatile_functions((Node *) source->expr))
		tap->columns = lappend(tap->columns, column);
}

static void
remove_tap(void *tap)
{
	dlist_delete(&((Tap *) tap)->link);
}

static void
add_tap(const ModifyTableState *modify, TranscriptEntry *const *entry)
{
	const ModifyTable *plan = (const ModifyTable *) modify->ps.plan;
	Relation table = modify->resultRelInfo->ri_RelationDesc;
	PlanState *node = outerPlanState(modify);
	Tap *tap = palloc(sizeof(Tap));

	*tap = (Tap){.unlink = {remove_tap, tap},
				 .node = node,
				 .next_row = node->ExecProcNodeReal,
				 .table = RelationGetRelid(table),
				 .entry = entry};
	foreach_ptr (const TargetEntry, source, node->plan->targetlist)
	{
		Form_pg_attribute attribute;
		int number = source->resno;

		if (source->resjunk)
			continue;
		if (plan->operation == CMD_UPDATE)
			number =
				list_nth_int(linitial(plan->updateColnosLists), number - 1);
		attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
		if (!attribute->attisdropped)
			add_column(tap, source, attribute);
	}

	dlist_push_head(&taps, &tap->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &tap->unlink);
	ExecSetExecProcNode(node, next_tapped_row);
}

void
watch_written_rows(const QueryDesc *query, TranscriptEntry *const *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	List *nodes =
		lappend(list_copy(query->estate->es_auxmodifytables), query->planstate);

	foreach_ptr (const ModifyTableState, modify, nodes)
	{
		if (IsA(modify, ModifyTableState) && modify->mt_nrels > 0 &&
			(modify->operation == CMD_INSERT ||
			 modify->operation == CMD_UPDATE))
			add_tap(modify, entry);
	}
	MemoryContextSwitchTo(caller);
}
