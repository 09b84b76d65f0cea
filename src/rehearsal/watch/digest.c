/*
 * digest.c
 *		A digest of a table's values, to tell whether an update changed any.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "rehearsal/watch/digest.h"
#include "rehearsal/watch/tables.h"

#define MOST_BLOCKS (8 * 1024 * 1024 / BLCKSZ)

/* "numbers" has the slot's number for each column of the digest, or 0. */
static void
add_row(Digest *digest, TupleTableSlot *slot, const AttrNumber *numbers)
{
	uint64 row = 0;

	slot_getallattrs(slot);
	for (int i = 0; i < digest->width; i++)
	{
		ColumnDigest *column = &digest->columns[i];
		int own = numbers[i] - 1;
		Form_pg_attribute attribute;
		uint32 hash;

		if (own < 0 || slot->tts_isnull[own])
			continue;
		attribute = TupleDescAttr(slot->tts_tupleDescriptor, own);
		hash = datum_image_hash(slot->tts_values[own], attribute->attbyval,
								attribute->attlen);
		column->hash += hash;
		column->values++;
		column->is_timestamp = attribute->atttypid == TIMESTAMPOID ||
							   attribute->atttypid == TIMESTAMPTZOID;
		if (!column->is_timestamp)
			row = hash_combine64(row, hash);
	}
	digest->hash += hash_bytes_extended((unsigned char *) &row, sizeof(row), 0);
	digest->rows++;
}

/* Add the rows of the table "root", or of one of its partitions. */
static void
add_table(Digest *digest, Relation root, Relation table)
{
	AttrNumber *numbers = palloc(digest->width * sizeof(AttrNumber));
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);

	for (int i = 0; i < digest->width; i++)
		numbers[i] = get_attnum(
			RelationGetRelid(table),
			NameStr(TupleDescAttr(RelationGetDescr(root), i)->attname));
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		add_row(digest, slot, numbers);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	tables_ignore_scan(RelationGetRelid(table));
}

Digest *
digest_take(Oid relid)
{
	char kind = get_rel_relkind(relid);
	BlockNumber blocks = 0;
	Relation root;
	Digest *digest;
	ListCell *cell;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		return NULL;
	root = table_open(relid, AccessShareLock);
	digest =
		palloc0(offsetof(Digest, columns) +
				RelationGetNumberOfAttributes(root) * sizeof(ColumnDigest));
	digest->width = RelationGetNumberOfAttributes(root);

	PushActiveSnapshot(GetLatestSnapshot());
	foreach (cell, find_all_inheritors(relid, NoLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), AccessShareLock);

		if (table->rd_rel->relkind == RELKIND_RELATION &&
			(blocks += RelationGetNumberOfBlocks(table)) <= MOST_BLOCKS)
			add_table(digest, root, table);
		table_close(table, AccessShareLock);
	}
	PopActiveSnapshot();
	table_close(root, AccessShareLock);
	return blocks <= MOST_BLOCKS ? digest : NULL;
}
