/*
 * stats.c
 *		Counters of first runs, replays and so on, for each operation.
 *
 * The counters are in shared memory, so they exist only if the library is
 * preloaded.  The LWLock is taken in exclusive mode to add or remove an entry,
 * and in shared mode to increment a counter.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "ledger/operation.h"
#include "ledger/stats.h"

PG_FUNCTION_INFO_V1(idemkey_list_stats);
PG_FUNCTION_INFO_V1(idemkey_reset_stats);

/*
 * Once there are MAX_NAMED entries, further operations share one entry for each
 * database, whose name is empty.
 */
#define MAX_NAMED 2000
#define MAX_ENTRIES (MAX_NAMED + 500)

#define TRANCHE "idemkey"

typedef struct StatsKey
{
	Oid database;
	char operation[OPERATION_MAX_LENGTH + 3];
} StatsKey;

typedef struct StatsEntry
{
	StatsKey key;
	pg_atomic_uint64 counts[COUNTERS];
} StatsEntry;

static shmem_request_hook_type next_request;
static shmem_startup_hook_type next_startup;
static LWLock *lock;
static HTAB *entries;

static uint32
hash_key(const void *pointer, Size size)
{
	const StatsKey *key = pointer;

	return hash_combine(key->database,
						hash_bytes((const unsigned char *) key->operation,
								   (int) strlen(key->operation)));
}

static void
request_memory(void)
{
	if (next_request != NULL)
		next_request();
	RequestAddinShmemSpace(hash_estimate_size(MAX_ENTRIES, sizeof(StatsEntry)));
	RequestNamedLWLockTranche(TRANCHE, 1);
}

static void
attach_memory(void)
{
	HASHCTL control = {.keysize = sizeof(StatsKey),
					   .entrysize = sizeof(StatsEntry),
					   .hash = hash_key};

	if (next_startup != NULL)
		next_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	lock = &GetNamedLWLockTranche(TRANCHE)->lock;
	entries = ShmemInitHash("idemkey stats", MAX_ENTRIES, MAX_ENTRIES, &control,
							HASH_ELEM | HASH_FUNCTION | HASH_FIXED_SIZE);
	LWLockRelease(AddinShmemInitLock);
}

void
stats_preload(void)
{
	install_shmem_request(request_memory, next_request);
	next_startup = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

static StatsKey
make_key(const char *operation)
{
	StatsKey key;

	memset(&key, 0, sizeof(key));
	key.database = MyDatabaseId;
	strlcpy(key.operation, operation, sizeof(key.operation));
	return key;
}

/* Find or create an entry, under the exclusive lock.  NULL if it cannot fit. */
static StatsEntry *
add_entry(const StatsKey *key)
{
	bool found;
	StatsEntry *entry = hash_search(entries, key, HASH_ENTER_NULL, &found);

	for (int i = 0; entry != NULL && !found && i < COUNTERS; i++)
		pg_atomic_init_u64(&entry->counts[i], 0);
	return entry;
}

void
stats_count(const char *operation, Counter counter)
{
	StatsKey key;
	StatsEntry *entry;

	if (entries == NULL)
		return;
	key = make_key(operation_plain(operation));

	LWLockAcquire(lock, LW_SHARED);
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	if (entry == NULL && hash_get_num_entries(entries) >= MAX_NAMED)
	{
		key = make_key("");
		entry = hash_search(entries, &key, HASH_FIND, NULL);
	}
	if (entry == NULL)
	{
		LWLockRelease(lock);
		LWLockAcquire(lock, LW_EXCLUSIVE);
		entry = add_entry(&key);
	}
	if (entry != NULL)
		pg_atomic_fetch_add_u64(&entry->counts[counter], 1);
	LWLockRelease(lock);
}

/* Copy every entry, so that callers need not hold the lock while they work. */
static List *
copy_entries(void)
{
	List *copies = NIL;
	HASH_SEQ_STATUS scan;
	StatsEntry *entry;

	if (entries == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("idemkey keeps no statistics unless it is preloaded"),
			errhint(
				"Add idemkey to shared_preload_libraries, and restart the server."));

	LWLockAcquire(lock, LW_SHARED);
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		StatsEntry *copy = palloc(sizeof(StatsEntry));

		copy->key = entry->key;
		for (int i = 0; i < COUNTERS; i++)
			pg_atomic_init_u64(&copy->counts[i],
							   pg_atomic_read_u64(&entry->counts[i]));
		copies = lappend(copies, copy);
	}
	LWLockRelease(lock);
	return copies;
}

/*
 * Require SELECT privilege on the view idemkey.stats.  A function in a view
 * runs with the reader's privileges, so list_stats() must be executable by
 * everyone, and makes this check instead.
 */
static void
check_may_read_view(void)
{
	Oid view = get_relname_relid("stats", get_namespace_oid("idemkey", false));

	if (pg_class_aclcheck(view, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_VIEW, "stats");
}

Datum
idemkey_list_stats(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	List *copies;

	check_may_read_view();
	copies = copy_entries();
	InitMaterializedSRF(fcinfo, 0);
	foreach_ptr (StatsEntry, entry, copies)
	{
		Datum values[1 + COUNTERS] = {
			CStringGetTextDatum(entry->key.operation)};
		bool nulls[1 + COUNTERS] = {entry->key.operation[0] == '\0'};

		for (int i = 0; i < COUNTERS; i++)
			values[1 + i] =
				Int64GetDatum((int64) pg_atomic_read_u64(&entry->counts[i]));
		if (entry->key.database == MyDatabaseId)
			tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
	}
	PG_RETURN_VOID();
}

/*
 * reset_stats(): remove this database's entries, and also those of databases
 * that have been dropped.
 */
Datum
idemkey_reset_stats(PG_FUNCTION_ARGS)
{
	List *copies = copy_entries();

	foreach_ptr (StatsEntry, stats_entry, copies)
	{
		const StatsKey *key = &stats_entry->key;

		if (key->database != MyDatabaseId &&
			SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(key->database)))
			continue;
		LWLockAcquire(lock, LW_EXCLUSIVE);
		(void) hash_search(entries, key, HASH_REMOVE, NULL);
		LWLockRelease(lock);
	}
	PG_RETURN_VOID();
}
