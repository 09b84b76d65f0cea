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
#include "common/hashfn.h"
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

/* The cache is emptied when it outgrows this, at some thousands of shapes. */
#define MAX_CACHE_BYTES ((Size) 2 * 1024 * 1024)
#define BUCKETS 512

typedef struct Shape
{
	struct Shape *next_by_id;
	struct Shape *next_by_names;
	int64 id;
	bytea *names;
} Shape;

/* Holds only committed shapes, since others could still be rolled back */
static struct
{
	MemoryContext context;
	uint64 generation; /* own_tables_generation() when it was emptied */
	Shape *by_id[BUCKETS];
	Shape *by_names[BUCKETS];
} shapes;

static Shape **
bucket_of_id(int64 id)
{
	return &shapes.by_id[(uint64) id % BUCKETS];
}

static Shape **
bucket_of_names(const char *names, int length)
{
	return &shapes.by_names[hash_bytes((const unsigned char *) names, length) %
							BUCKETS];
}

/* Empty the cache if it is stale or full.  Call this before any use of it. */
static void
check_cache(void)
{
	if (shapes.context == NULL)
		shapes.context = AllocSetContextCreate(
			CacheMemoryContext, "idemkey shapes", ALLOCSET_SMALL_SIZES);
	if (shapes.generation == own_tables_generation() &&
		MemoryContextMemAllocated(shapes.context, false) <= MAX_CACHE_BYTES)
		return;

	MemoryContextReset(shapes.context);
	memset(shapes.by_id, 0, sizeof(shapes.by_id));
	memset(shapes.by_names, 0, sizeof(shapes.by_names));
	shapes.generation = own_tables_generation();
}

static void
remember(int64 id, const bytea *names)
{
	Shape **by_id = bucket_of_id(id);
	Shape **by_names =
		bucket_of_names(VARDATA(names), (int) (VARSIZE(names) - VARHDRSZ));
	Shape *entry;

	check_cache();
	entry = MemoryContextAlloc(shapes.context, sizeof(Shape) + VARSIZE(names));
	*entry = (Shape){*by_id, *by_names, id,
					 memcpy(entry + 1, names, VARSIZE(names))};
	*by_id = *by_names = entry;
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

	check_cache();
	for (const Shape *entry = *bucket_of_names(names->data, names->len);
		 entry != NULL; entry = entry->next_by_names)
	{
		if (has_names(entry->names, names))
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

	check_cache();
	for (const Shape *entry = *bucket_of_id(id); entry != NULL;
		 entry = entry->next_by_id)
	{
		if (entry->id == id)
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
