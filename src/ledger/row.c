/*
 * row.c
 *		Inserting, replacing and deleting rows of the extension's own tables.
 *
 * A row normally goes straight to the heap and its indexes, which saves setting
 * up the executor.  That would skip triggers and constraints, and tools such as
 * pg_repack learn of changes by a trigger.  So a table that has any is written
 * by an SQL statement instead, in row_sql.c.
 *
 * Callers make sure that no other transaction is changing the row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"

#include "compat.h"
#include "ledger/row.h"
#include "ledger/row_sql.h"

/* The work of our trigger on the ledger is also done by record_write(). */
static bool
has_other_triggers(const TriggerDesc *triggers)
{
	Oid first = triggers != NULL ? triggers->triggers[0].tgfoid : InvalidOid;

	return triggers != NULL &&
		   (triggers->numtriggers > 1 || first != own_schedule_function());
}

/*
 * Does the table have triggers or constraints that a direct write would skip?
 * Foreign keys and deferrable constraints count as triggers.  The answer holds
 * until we commit, since adding any of these must wait for our lock on the
 * table.
 */
static bool
needs_executor(Relation relation)
{
	const TupleConstr *constraints = RelationGetDescr(relation)->constr;

	return relation->rd_rel->relispartition ||
		   (constraints != NULL && constraints->num_check > 0) ||
		   has_other_triggers(relation->trigdesc);
}

/* Is it a finished btree on plain columns, with an entry for every row? */
static bool
is_plain(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID &&
		   index->rd_index->indisready && !index->rd_index->indisexclusion &&
		   heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL) &&
		   heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);
}

static void
insert_plain_entry(Relation relation, Relation index, TupleTableSlot *slot)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
		values[i] =
			slot_getattr(slot, index->rd_index->indkey.values[i], &nulls[i]);
	index_insert(index, values, nulls, &slot->tts_tid, relation,
				 index->rd_index->indisunique ? UNIQUE_CHECK_YES
											  : UNIQUE_CHECK_NO,
				 false, NULL);
}

static void
insert_entries_by_executor(Relation relation, TupleTableSlot *slot,
						   TU_UpdateIndexes which)
{
	EState *estate;
	ResultRelInfo target;

	estate = CreateExecutorState();
	InitResultRelInfo(&target, relation, 0, NULL, 0);
	ExecOpenIndices(&target, false);
	ExecInsertIndexTuples(&target, slot, estate, false, false, NULL, NIL,
						  which == TU_Summarizing);
	ExecCloseIndices(&target);
	FreeExecutorState(estate);
}

/*
 * Insert a new row version's index entries.  Unlike CatalogIndexInsert(), this
 * handles any index that a DBA may have added, such as one on an expression.
 */
static void
insert_index_entries(Relation relation, TupleTableSlot *slot,
					 TU_UpdateIndexes which)
{
	List *indexes = NIL;
	bool are_plain = which == TU_All;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(relation))
	{
		indexes =
			lappend(indexes, index_open(lfirst_oid(cell), RowExclusiveLock));
		are_plain &= is_plain(llast(indexes));
	}
	if (!are_plain)
		insert_entries_by_executor(relation, slot, which);
	foreach_ptr (RelationData, index, indexes)
	{
		if (are_plain)
			insert_plain_entry(relation, index, slot);
		index_close(index, NoLock);
	}
}

/* Insert or update a row through the table access method, without SQL. */
static void
put_directly(Relation relation, ItemPointer old, TupleTableSlot *slot)
{
	TU_UpdateIndexes which = TU_All;

	if (ItemPointerIsValid(old))
	{
		CheckCmdReplicaIdentity(relation, CMD_UPDATE);

		/* The old version may have been written by this very command. */
		CommandCounterIncrement();
		simple_table_tuple_update(relation, old, slot, InvalidSnapshot, &which);
	}
	else
		simple_table_tuple_insert(relation, slot);

	if (which != TU_None)
		insert_index_entries(relation, slot, which);
}

/*
 * Insert a row, or replace the one at "old" if that is valid.  "old" and
 * "nulls" may be NULL.  Values for columns that the installed version lacks
 * are left out.  Returns where the row is.
 */
ItemPointerData
row_put(OwnTable table, ItemPointer old, const Datum *values, const bool *nulls)
{
	Relation relation = own_table_open(table, RowExclusiveLock);
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
	ItemPointerData tid;

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		slot->tts_values[i] = values[i];
		slot->tts_isnull[i] = nulls != NULL && nulls[i];
	}
	ExecStoreVirtualTuple(slot);

	if (needs_executor(relation))
		row_change_by_sql(relation, old, slot);
	else
		put_directly(relation, old, slot);

	tid = slot->tts_tid;
	ExecDropSingleTupleTableSlot(slot);
	table_close(relation, NoLock);
	return tid;
}

void
row_delete(OwnTable table, ItemPointer row)
{
	Relation relation = own_table_open(table, RowExclusiveLock);

	if (needs_executor(relation))
		row_change_by_sql(relation, row, NULL);
	else
	{
		CheckCmdReplicaIdentity(relation, CMD_DELETE);
		CommandCounterIncrement();
		simple_table_tuple_delete(relation, row, InvalidSnapshot);
	}
	table_close(relation, NoLock);
}
