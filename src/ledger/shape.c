/*
 * shape.c
 *		Lists of column names, stored once for all the results that have them.
 *
 * Column names would otherwise be a sixth of the ledger.  A shape is such a
 * list in packed form, and its id is a digest of those bytes.  The table allows
 * duplicates, so that the ledgers of two databases that stored the same shape
 * can be merged.  We never change or remove a shape, but a test suite may
 * truncate the table, so a trigger on the table invalidates the cache below.
 *
 * Sharing a shape only saves space, so no call waits for it.  While another
 * transaction is adding the same shape, a result stores its names inline.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "key/digest.h"
#include "ledger/lock.h"
#include "ledger/row.h"
#include "ledger/shape.h"

#define CACHE_SIZE 64

typedef struct Shape
{
	int64 id;
	bytea *names;
	uint64 generation; /* own_tables_generation() when cached */
} Shape;

/* Holds only committed shapes, since others could still be rolled back */
static Shape cache[CACHE_SIZE];

/* Add a shape to the cache, replacing the oldest entry. */
static void
remember(int64 id, const bytea *names)
{
	static int next;
	Shape *entry = &cache[next];
	bytea *copy = MemoryContextAlloc(CacheMemoryContext, VARSIZE(names));

	memcpy(copy, names, VARSIZE(names));
	if (entry->names != NULL)
		pfree(entry->names);
	*entry = (Shape){id, copy, own_tables_generation()};
	next = (next + 1) % CACHE_SIZE;
}

static inline bool
is_current(const Shape *entry)
{
	return entry->names != NULL && entry->generation == own_tables_generation();
}

static bool
has_names(const bytea *stored, const StringInfoData *names)
{
	return VARSIZE(stored) - VARHDRSZ == (Size) names->len &&
		   memcmp(VARDATA(stored), names->data, names->len) == 0;
}

/* Begin a scan for a shape id.  In 0.1.0, the index is the primary key. */
static SysScanDesc
scan_for(Relation table, int64 id, Snapshot snapshot)
{
	Oid index = get_relname_relid("shape_id", RelationGetNamespace(table));
	ScanKeyData key;

	ScanKeyInit(&key, SHAPE_ID + 1, BTEqualStrategyNumber, F_INT8EQ,
				Int64GetDatum(id));
	if (!OidIsValid(index))
		return own_table_scan(table, snapshot, 1, &key);
	return systable_beginscan(table, index, true, snapshot, 1, &key);
}

/*
 * Read a shape's names from the table, or return NULL.  In that case
 * *in_progress says whether another transaction has added the shape but not yet
 * committed.
 */
static bytea *
probe(int64 id, bool *in_progress)
{
	Relation table = own_table_open(TABLE_SHAPE, AccessShareLock);
	bytea *names = NULL;
	SnapshotData dirty;
	SysScanDesc scan;
	HeapTuple tuple;

	InitDirtySnapshot(dirty);
	scan = scan_for(table, id, &dirty);
	*in_progress = false;
	while ((tuple = systable_getnext(scan)) != NULL &&
		   TransactionIdIsValid(dirty.xmin))
		*in_progress = true;
	if (tuple != NULL)
	{
		bool isnull;

		names = DatumGetByteaPCopy(heap_getattr(
			tuple, SHAPE_NAMES + 1, RelationGetDescr(table), &isnull));
		if (!TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetXmin(tuple->t_data)))
			remember(id, names);
	}
	systable_endscan(scan);
	table_close(table, NoLock);
	return names;
}

static int64
shape_id(const StringInfoData *names)
{
	uint8 digest[DIGEST_LENGTH];
	uint64 id;

	digest_compute(names, digest);
	memcpy(&id, digest, sizeof(id));
	return (int64) pg_ntoh64(id);
}

/*
 * Find or add the shape with these names, and set *id.  Returns false if the
 * shape cannot be used: another transaction is adding it, or its id collides
 * with a different shape's.  The caller then stores the names inline.
 */
bool
shape_store(const StringInfoData *names, int64 *id)
{
	LOCKTAG lock;
	bytea *stored;
	bool in_progress;

	for (Shape *entry = cache; entry < cache + CACHE_SIZE; entry++)
	{
		if (is_current(entry) && has_names(entry->names, names))
		{
			*id = entry->id;
			return true;
		}
	}

	*id = shape_id(names);
	lock = lock_for_shape(*id);
	if (lock_try(&lock) != LOCK_TAKEN)
		return false;

	stored = probe(*id, &in_progress);
	if (stored == NULL && !in_progress)
	{
		stored = cstring_to_text_with_len(names->data, names->len);
		row_put(TABLE_SHAPE, NULL,
				(Datum[]){Int64GetDatum(*id), PointerGetDatum(stored)}, NULL);
	}
	lock_release(&lock);
	return stored != NULL && has_names(stored, names);
}

/* Return a copy of a shape's packed names, positioned at the start. */
StringInfoData
shape_fetch(int64 id)
{
	const bytea *stored = NULL;
	StringInfoData names = {0};
	bool in_progress;

	for (Shape *entry = cache; entry < cache + CACHE_SIZE && stored == NULL;
		 entry++)
	{
		if (entry->id == id && is_current(entry))
			stored = entry->names;
	}
	if (stored == NULL)
		stored = probe(id, &in_progress);
	if (stored == NULL)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("column names of a saved result are missing"),
			errhint(
				"Table idemkey.shape must be copied or replicated along with idemkey.ledger."));

	names.len = (int) (VARSIZE(stored) - VARHDRSZ);
	names.data = memcpy(palloc(names.len), VARDATA(stored), names.len);
	return names;
}
