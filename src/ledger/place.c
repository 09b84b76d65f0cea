/*
 * place.c
 *		Finding an effect's rows where this session last saw them.
 *
 * A worker usually reports in the session that took the effect, so it can skip
 * a search of the index.  A place is only a hint, and may be of a row that has
 * been rolled back, moved or replaced.  But the scope and key are the table's
 * primary key, so any visible row that has them is the one that we want.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "common/hashfn.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "ledger/place.h"

static ItemPointer
place_of(Places *places, const RecordId *id)
{
	uint32 hash = hash_bytes((const unsigned char *) VARDATA_ANY(id->key),
							 (int) VARSIZE_ANY_EXHDR(id->key));

	return &places->tids[hash % lengthof(places->tids)];
}

void
place_note(Places *places, const RecordId *id, ItemPointerData tid)
{
	*place_of(places, id) = tid;
}

static bool
column_is(TupleTableSlot *slot, int column, const void *value)
{
	bool isnull;
	Datum stored = slot_getattr(slot, column + 1, &isnull);

	return !isnull && datum_image_eq(stored, PointerGetDatum(value), false, -1);
}

/* Return a copy of the key's row if it is at its place, or else NULL. */
static HeapTuple
fetch_at_place(Places *places, Relation relation, const RecordId *id,
			   Snapshot snapshot)
{
	ItemPointer tid = place_of(places, id);
	TupleTableSlot *slot;
	HeapTuple row = NULL;

	if (!ItemPointerIsValid(tid) ||
		ItemPointerGetBlockNumber(tid) >= RelationGetNumberOfBlocks(relation))
		return NULL;
	slot = table_slot_create(relation, NULL);
	if (table_tuple_fetch_row_version(relation, tid, snapshot, slot) &&
		column_is(slot, places->key_column, id->key) &&
		column_is(slot, places->scope_column, id->scope))
		row = ExecCopySlotHeapTuple(slot);
	ExecDropSingleTupleTableSlot(slot);
	ItemPointerSetInvalid(tid);
	return row;
}

/*
 * Return a copy of the key's row, or NULL if the snapshot sees none.  We use a
 * place only once.  An MVCC snapshot never does, since under SERIALIZABLE it
 * would take a predicate lock on whatever row is there.
 */
HeapTuple
place_find(Places *places, Relation relation, const RecordId *id,
		   Snapshot snapshot)
{
	HeapTuple row = snapshot == SnapshotSelf
						? fetch_at_place(places, relation, id, snapshot)
						: NULL;
	SysScanDesc scan;

	if (row != NULL)
		return row;
	scan = record_id_scan(relation, places->scope_column, places->key_column,
						  id, snapshot);
	row = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
	return row;
}
