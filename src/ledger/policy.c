/*
 * policy.c
 *		A per-backend cache of the policies, the revoked key prefixes and the
 *		stored namespace.
 *
 * Every keyed call needs these settings, so each backend keeps their tables in
 * memory.  A trigger on the tables turns any change into a relcache
 * invalidation.  A change therefore reaches other backends as DDL does: by
 * their next transaction at the latest, whatever its isolation level.  The
 * functions that make the changes are in policy.sql and namespace.sql.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/defaults.h"
#include "ledger/names.h"
#include "ledger/operation.h"
#include "ledger/policy.h"
#include "ledger/prefixes.h"
#include "ledger/table.h"

PG_FUNCTION_INFO_V1(idemkey_policy_changed);

static struct
{
	MemoryContext context;
	uint64 generation; /* own_tables_generation() at load; 0 if invalid */
	Policy fallback;   /* for operations with no policy of their own */
	Policy *policies;  /* sorted by operation */
	int count;
	List *revoked; /* from prefixes_prepare() */
	const char *namespace;
} cache;

static int
compare_policies(const void *a, const void *b)
{
	return strcmp(((const Policy *) a)->operation,
				  ((const Policy *) b)->operation);
}

/*
 * A row of the policy, revoked_prefixes or namespace table.  The values point
 * into the cache's memory context.
 */
typedef struct SettingsRow
{
	Datum values[POLICY_COLUMNS];
	bool nulls[POLICY_COLUMNS];
} SettingsRow;

/* Read a whole table as of the latest snapshot, as a List of SettingsRows. */
static List *
read_rows(OwnTable table)
{
	Relation relation = own_table_open(table, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SysScanDesc scan =
		systable_beginscan(relation, InvalidOid, false, snapshot, 0, NULL);
	List *rows = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		SettingsRow *row = palloc(sizeof(SettingsRow));

		/* An earlier version's table lacks the last columns. */
		memset(row->nulls, true, sizeof(row->nulls));
		heap_deform_tuple(heap_copytuple(tuple), RelationGetDescr(relation),
						  row->values, row->nulls);
		rows = lappend(rows, row);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(relation, AccessShareLock);
	return rows;
}

static bool
column_is(const SettingsRow *row, int column, const char *word)
{
	return strcmp(TextDatumGetCString(row->values[column]), word) == 0;
}

/*
 * Return "policy" with the row's settings applied on top.  A null column keeps
 * the inherited value.
 */
static Policy
overlay(Policy policy, const SettingsRow *row)
{
	const Datum *values = row->values;

	policy.operation = TextDatumGetCString(values[POLICY_OPERATION]);
	if (!row->nulls[POLICY_RETENTION])
		policy.retention = *DatumGetIntervalP(values[POLICY_RETENTION]);
	if (!row->nulls[POLICY_TOMBSTONE])
		policy.tombstone = *DatumGetIntervalP(values[POLICY_TOMBSTONE]);
	if (!row->nulls[POLICY_KEY_PREFIXES])
	{
		policy.key_prefixes =
			names_of_array(values[POLICY_KEY_PREFIXES], "key_prefixes");
		policy.prefix_set = prefixes_prepare(list_copy(policy.key_prefixes));
	}
	if (!row->nulls[POLICY_REQUIRE_SCOPE])
		policy.require_scope = DatumGetBool(values[POLICY_REQUIRE_SCOPE]);
	if (!row->nulls[POLICY_SHARED_WITH])
		policy.shared_with = TextDatumGetCString(values[POLICY_SHARED_WITH]);
	if (!row->nulls[POLICY_ON_BUSY])
		policy.refuses_busy = column_is(row, POLICY_ON_BUSY, "error");
	if (!row->nulls[POLICY_LEASE])
		policy.lease = *DatumGetIntervalP(values[POLICY_LEASE]);
	if (!row->nulls[POLICY_MAX_ATTEMPTS])
		policy.max_attempts = DatumGetInt32(values[POLICY_MAX_ATTEMPTS]);
	if (!row->nulls[POLICY_RETRY_FOR])
		policy.retry_for = *DatumGetIntervalP(values[POLICY_RETRY_FOR]);
	if (!row->nulls[POLICY_ON_LAPSE])
		policy.retries_lapsed = column_is(row, POLICY_ON_LAPSE, "retry");
	return policy;
}

static Interval
interval_of(char *text)
{
	return *DatumGetIntervalP(
		OidInputFunctionCall(F_INTERVAL_IN, text, InvalidOid, -1));
}

/*
 * Load the policies.  Each is the built-in defaults, overridden by the row for
 * '*' and then by the operation's own row.
 */
static void
load_policies(void)
{
	List *rows = read_rows(TABLE_POLICY);

	cache.fallback = (Policy){.operation = DEFAULT_OPERATION,
							  .retention = interval_of(DEFAULT_RETENTION),
							  .tombstone = interval_of(DEFAULT_TOMBSTONE),
							  .shared_with = "",
							  .lease = interval_of(DEFAULT_LEASE),
							  .max_attempts = DEFAULT_MAX_ATTEMPTS,
							  .retry_for = interval_of(DEFAULT_RETRY_FOR)};
	foreach_ptr (SettingsRow, row, rows)
		if (column_is(row, POLICY_OPERATION, DEFAULT_OPERATION))
			cache.fallback = overlay(cache.fallback, row);

	cache.count = 0;
	cache.policies = palloc(list_length(rows) * sizeof(Policy));
	foreach_ptr (SettingsRow, each, rows)
		cache.policies[cache.count++] = overlay(cache.fallback, each);
	qsort(cache.policies, cache.count, sizeof(Policy), compare_policies);
}

static void
load_revoked(void)
{
	List *rows = read_rows(TABLE_REVOKED);

	cache.revoked = NIL;
	foreach_ptr (SettingsRow, row, rows)
		cache.revoked = lappend(
			cache.revoked, TextDatumGetCString(row->values[REVOKED_PREFIX]));
	cache.revoked = prefixes_prepare(cache.revoked);
}

/*
 * Load the stored namespace.  Its table normally has at most one row, but can
 * have more if it was loaded with triggers disabled; then the newest row wins.
 */
static void
load_namespace(void)
{
	List *rows =
		own_table_exists(TABLE_NAMESPACE) ? read_rows(TABLE_NAMESPACE) : NIL;
	TimestampTz latest = DT_NOBEGIN;

	cache.namespace = "";
	foreach_ptr (SettingsRow, row, rows)
	{
		const Datum *values = row->values;

		if (DatumGetTimestampTz(values[NAMESPACE_SET_AT]) >= latest)
		{
			latest = DatumGetTimestampTz(values[NAMESPACE_SET_AT]);
			cache.namespace = TextDatumGetCString(values[NAMESPACE_NAME]);
		}
	}
}

/*
 * Reload the cache if it is stale.  We read the generation before loading, so
 * that an invalidation that arrives during the load causes another reload.
 */
static void
refresh(void)
{
	uint64 generation = own_tables_generation();
	MemoryContext caller;

	if (cache.generation == generation)
		return;

	if (cache.context == NULL)
		cache.context = AllocSetContextCreate(
			CacheMemoryContext, "idemkey policies", ALLOCSET_SMALL_SIZES);
	cache.generation = 0;
	MemoryContextReset(cache.context);

	caller = MemoryContextSwitchTo(cache.context);
	load_policies();
	load_revoked();
	load_namespace();
	MemoryContextSwitchTo(caller);
	cache.generation = generation;
}

/* Return the settings in force for an operation.  Never returns NULL. */
const Policy *
policy_for(const char *operation)
{
	Policy wanted = {operation_plain(operation)};
	const Policy *found;

	refresh();
	found = bsearch(&wanted, cache.policies, cache.count, sizeof(Policy),
					compare_policies);
	return found != NULL ? found : &cache.fallback;
}

static Interval
retention_and_tombstone(const Policy *policy)
{
	return *DatumGetIntervalP(
		DirectFunctionCall2(interval_pl, IntervalPGetDatum(&policy->retention),
							IntervalPGetDatum(&policy->tombstone)));
}

/*
 * Return how long a used key stays closed.  A key that was cancelled unused has
 * no operation.  Its late request may be of any, so it gets the longest time.
 */
Interval
policy_closed_for(const char *operation)
{
	Interval longest = retention_and_tombstone(policy_for(operation));

	for (int i = 0; operation[0] == '\0' && i < cache.count; i++)
	{
		Interval each = retention_and_tombstone(&cache.policies[i]);

		if (DatumGetBool(DirectFunctionCall2(interval_gt,
											 IntervalPGetDatum(&each),
											 IntervalPGetDatum(&longest))))
			longest = each;
	}
	return longest;
}

/* Does the operation's key_prefixes setting allow this key? */
bool
policy_admits_key(const char *operation, const Key *key)
{
	const List *prefixes = policy_for(operation)->prefix_set;

	return prefixes == NIL || prefixes_match(prefixes, key);
}

/* Does the key start with a prefix that was passed to revoke_prefix()? */
bool
policy_revokes_key(const Key *key)
{
	refresh();
	return prefixes_match(cache.revoked, key);
}

/* Return the name that set_namespace() stored, or "" if there is none. */
const char *
policy_namespace(void)
{
	refresh();
	return cache.namespace;
}

/*
 * Return start + span.  Days and months are counted in UTC, whatever the
 * session's time zone.
 */
TimestampTz
time_after(TimestampTz start, const Interval *span)
{
	return DatumGetTimestamp(DirectFunctionCall2(timestamp_pl_interval,
												 TimestampGetDatum(start),
												 PointerGetDatum(span)));
}

/* Return end - span, counted in the same way. */
TimestampTz
time_before(TimestampTz end, const Interval *span)
{
	return DatumGetTimestamp(DirectFunctionCall2(
		timestamp_mi_interval, TimestampGetDatum(end), PointerGetDatum(span)));
}

/*
 * Trigger on the tables that backends cache.  It sends a relcache invalidation
 * for the table, which makes every backend reload its copy.
 */
Datum
idemkey_policy_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called by the trigger manager");
	CacheInvalidateRelcache(((TriggerData *) fcinfo->context)->tg_relation);
	return PointerGetDatum(NULL);
}
