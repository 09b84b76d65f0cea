/*
 * table.c
 *		Direct access to the extension's own tables.
 *
 * The tables are closed to the roles that make keyed calls.  They are reached
 * as catalogs are, below the level of privileges, so that no call ever runs as
 * another role and no SQL is parsed under a caller's search_path.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "ledger/table.h"

static struct
{
	const char *name;
	int ncolumns;
	Oid relid; /* invalid until looked up */
	uint64 generation;
} tables[TABLE_COUNT] = {
	[TABLE_LEDGER] = {"ledger", LEDGER_COLUMNS},
	[TABLE_PROGRESS] = {"progress", PROGRESS_COLUMNS},
	[TABLE_SHAPE] = {"shape", SHAPE_COLUMNS},
	[TABLE_POLICY] = {"policy", POLICY_COLUMNS},
	[TABLE_REVOKED] = {"revoked_prefixes", REVOKED_COLUMNS},
	[TABLE_AUDIT] = {"audit", AUDIT_COLUMNS},
};

static void
invalidate_tables(Datum arg, Oid relid)
{
	for (int i = 0; i < TABLE_COUNT; i++)
	{
		if (relid == InvalidOid || relid == tables[i].relid)
		{
			tables[i].relid = InvalidOid;
			tables[i].generation++;
		}
	}
}

void
own_tables_init(void)
{
	CacheRegisterRelcacheCallback(invalidate_tables, (Datum) 0);
}

/* Changes whenever what has been cached from a table may be stale. */
uint64
own_table_generation(OwnTable table)
{
	return tables[table].generation;
}

/* A table that only has the right name could be anybody's. */
static Oid
find_table(const char *name)
{
	Oid extension = get_extension_oid("idemkey", false);
	Oid relid = get_relname_relid(name, get_namespace_oid("idemkey", false));

	if (getExtensionOfObject(RelationRelationId, relid) != extension)
		return InvalidOid;
	return relid;
}

Relation
own_table_open(OwnTable table, LOCKMODE mode)
{
	Relation relation;

	if (!OidIsValid(tables[table].relid))
		tables[table].relid = find_table(tables[table].name);

	relation = try_table_open(tables[table].relid, mode);
	if (relation == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg(
				"table \"idemkey.%s\" of extension \"idemkey\" does not exist",
				tables[table].name));
	if (RelationGetNumberOfAttributes(relation) != tables[table].ncolumns)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table \"idemkey.%s\" does not have the expected columns",
				   tables[table].name));

	/* Taking the lock may have cleared this, and later changes must count. */
	tables[table].relid = RelationGetRelid(relation);
	return relation;
}

/* Scan by primary key.  REINDEX CONCURRENTLY changes that index's OID. */
SysScanDesc
own_table_scan(Relation relation, Snapshot snapshot, int nkeys, ScanKey keys)
{
	Oid index = RelationGetPrimaryKeyIndex(relation, false);

	if (!OidIsValid(index))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"idemkey.%s\" has no primary key",
					   RelationGetRelationName(relation)));
	return systable_beginscan(relation, index, true, snapshot, nkeys, keys);
}

/* The primary key, if there is no other index; otherwise InvalidOid */
static Oid
sole_index(Relation relation)
{
	Oid key = RelationGetPrimaryKeyIndex(relation, false);

	return list_length(relation->rd_indexlist) == 1 ? key : InvalidOid;
}

/* A btree on plain columns needs none of the executor's state. */
static void
insert_key_entry(Relation relation, Oid key, TupleTableSlot *slot)
{
	Relation index = index_open(key, RowExclusiveLock);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
		values[i] =
			slot_getattr(slot, index->rd_index->indkey.values[i], &nulls[i]);
	index_insert(index, values, nulls, &slot->tts_tid, relation,
				 UNIQUE_CHECK_YES, false, NULL);
	index_close(index, NoLock);
}

/* Unlike CatalogIndexInsert(), this serves any index that a DBA has added. */
static void
insert_index_entries(Relation relation, TupleTableSlot *slot,
					 TU_UpdateIndexes which)
{
	Oid key = sole_index(relation);
	EState *estate;
	ResultRelInfo target;

	if (OidIsValid(key) && which == TU_All)
	{
		insert_key_entry(relation, key, slot);
		return;
	}

	estate = CreateExecutorState();
	InitResultRelInfo(&target, relation, 0, NULL, 0);
	ExecOpenIndices(&target, false);
	ExecInsertIndexTuples(&target, slot, estate, false, false, NULL, NIL,
						  which == TU_Summarizing);
	ExecCloseIndices(&target);
	FreeExecutorState(estate);
}

/*
 * Insert a row, or replace the one at "old" if that is valid.  The caller has
 * made sure that no other transaction is changing it.  "old" and "nulls" may be
 * NULL.
 */
void
own_table_put(OwnTable table, ItemPointer old, const Datum *values,
			  const bool *nulls)
{
	Relation relation = own_table_open(table, RowExclusiveLock);
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
	TU_UpdateIndexes which = TU_All;

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		slot->tts_values[i] = values[i];
		slot->tts_isnull[i] = nulls != NULL && nulls[i];
	}
	ExecStoreVirtualTuple(slot);

	if (ItemPointerIsValid(old))
	{
		/* The old version may have been written by this very command. */
		CommandCounterIncrement();
		simple_table_tuple_update(relation, old, slot, InvalidSnapshot, &which);
	}
	else
		simple_table_tuple_insert(relation, slot);

	if (which != TU_None)
		insert_index_entries(relation, slot, which);

	ExecDropSingleTupleTableSlot(slot);
	table_close(relation, NoLock);
}

/* As for own_table_put(), no other transaction may be changing the row. */
void
own_table_delete(OwnTable table, ItemPointer row)
{
	Relation relation = own_table_open(table, RowExclusiveLock);

	CommandCounterIncrement();
	simple_table_tuple_delete(relation, row, InvalidSnapshot);
	table_close(relation, NoLock);
}
