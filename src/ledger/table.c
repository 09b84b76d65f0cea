/*
 * table.c
 *		Finding, checking and reading the extension's own tables.
 *
 * Roles that make keyed calls have no privileges on these tables.  We read them
 * as the server reads its catalogs, without privilege checks, so that no call
 * has to switch to another role.  Writing is done by row.c.
 *
 * This library also serves a database that still has an earlier version's
 * tables, until ALTER EXTENSION UPDATE is run there.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "ledger/table.h"

/* Stands for the type idemkey, whose OID differs between databases */
#define KEY_TYPE PG_UINT32_MAX

static struct
{
	const char *name;
	Oid types[POLICY_COLUMNS + 1]; /* column types, then InvalidOid */
	int added;					   /* how many of them are new in 0.3.0 */
	Oid relid;					   /* invalid until looked up */
	uint64 checked_in;			   /* generation of the last successful check */
} tables[TABLE_COUNT] = {
	[TABLE_LEDGER] = {"ledger",
					  {TIMESTAMPTZOID, TIMESTAMPTZOID, CHAROID, KEY_TYPE,
					   TEXTOID, TEXTOID, TEXTOID, BYTEAOID, BYTEAOID, TEXTOID,
					   BOOLOID, TEXTOID},
					  1},
	[TABLE_PROGRESS] = {"progress",
						{TIMESTAMPTZOID, INT4OID, INT4OID, BOOLOID, BOOLOID,
						 UUIDOID, KEY_TYPE, TEXTOID, JSONBOID, JSONBOID,
						 TIMESTAMPTZOID},
						1},
	[TABLE_SHAPE] = {"shape", {INT8OID, BYTEAOID}},
	[TABLE_POLICY] = {"policy",
					  {TEXTOID, INTERVALOID, INTERVALOID, TEXTARRAYOID, BOOLOID,
					   TEXTOID, TEXTOID, INTERVALOID, INT4OID, TEXTOID, TEXTOID,
					   BOOLOID, INTERVALOID},
					  1},
	[TABLE_REVOKED] = {"revoked_prefixes", {TEXTOID}},
	[TABLE_AUDIT] = {"audit",
					 {TIMESTAMPTZOID, TEXTOID, TEXTOID, TEXTOID, TEXTOID,
					  TEXTOID, KEY_TYPE, INT4OID, TEXTOID, TEXTOID}},
	[TABLE_NAMESPACE] = {"namespace", {TEXTOID, TIMESTAMPTZOID}},
	[TABLE_FIRST_WRITE] = {"first_write", {TIMESTAMPTZOID}},
	[TABLE_OUTBOX] = {"outbox",
					  {TIMESTAMPTZOID, BOOLOID, KEY_TYPE, TEXTOID, TEXTOID,
					   JSONBOID, TEXTOID},
					  1},
	[TABLE_SCHEDULE] = {"schedule", {TIMESTAMPTZOID, INT8OID, TEXTOID}},
};

static uint64 generation = 1;

typedef struct CachedFunction
{
	Oid function;
	uint64 found_in; /* a generation */
} CachedFunction;

static void
invalidate_tables(Datum arg, Oid relid)
{
	for (int i = 0; i < TABLE_COUNT; i++)
	{
		if (relid == InvalidOid || relid == tables[i].relid)
		{
			tables[i].relid = InvalidOid;
			generation++;
		}
	}
}

void
own_tables_init(void)
{
	CacheRegisterRelcacheCallback(invalidate_tables, (Datum) 0);
}

/*
 * Return a counter that advances whenever anything cached from our tables may
 * have become stale.  It is never 0.
 */
uint64
own_tables_generation(void)
{
	return generation;
}

static Oid
own_schema(void)
{
	return get_namespace_oid("idemkey", false);
}

/*
 * Return the object if it belongs to the extension, else InvalidOid.  A name
 * alone proves nothing, since another role could have created the object.
 */
static Oid
if_member(Oid catalog, Oid object)
{
	Oid extension = get_extension_oid("idemkey", false);

	return getExtensionOfObject(catalog, object) == extension ? object
															  : InvalidOid;
}

/*
 * Look up one of the extension's functions.  Returns InvalidOid if the
 * installed version does not have it.
 */
Oid
own_function(const char *name, int nargs, const Oid *types)
{
	return if_member(
		ProcedureRelationId,
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
						CStringGetDatum(name),
						PointerGetDatum(buildoidvector(types, nargs)),
						ObjectIdGetDatum(own_schema())));
}

/*
 * Call one of the extension's SQL functions that takes only text and returns
 * nothing.  It reads the catalogs as they are now, whatever the isolation
 * level.  Does nothing if the installed version does not have the function.
 */
void
own_function_call(const char *name, int nargs, const char *const *arguments)
{
	LOCAL_FCINFO(fcinfo, FUNC_MAX_ARGS);
	Oid types[FUNC_MAX_ARGS] = {0};
	FmgrInfo info;
	Oid function;

	InitFunctionCallInfoData(*fcinfo, &info, nargs, C_COLLATION_OID, NULL,
							 NULL);
	for (int i = 0; i < nargs; i++)
	{
		types[i] = TEXTOID;
		fcinfo->args[i] = (NullableDatum){CStringGetTextDatum(arguments[i])};
	}
	function = own_function(name, nargs, types);
	if (!OidIsValid(function))
		return;

	fmgr_info(function, &info);
	PushCopiedSnapshot(GetLatestSnapshot());
	(void) FunctionCallInvoke(fcinfo);
	PopActiveSnapshot();
}

/* As own_function(), but reads the catalogs only if our tables have changed. */
static Oid
cached_function(CachedFunction *cache, const char *name, int nargs,
				const Oid *types)
{
	if (cache->found_in != generation)
	{
		uint64 finding = generation;

		/* Only a table that we have found can advance the generation. */
		(void) own_table_exists(TABLE_LEDGER);
		cache->function = own_function(name, nargs, types);
		cache->found_in = finding;
	}
	return cache->function;
}

/* The function of our trigger on the ledger, or InvalidOid in 0.1.0 */
Oid
own_schedule_function(void)
{
	static CachedFunction cache;

	return cached_function(&cache, "schedule_record", 0, NULL);
}

Oid
own_take_function(void)
{
	static CachedFunction cache;

	return cached_function(&cache, "take", 4,
						   (Oid[]){TEXTOID, INT4OID, INTERVALOID, BOOLOID});
}

static Oid
find_table(OwnTable table)
{
	if (!OidIsValid(tables[table].relid))
		tables[table].relid =
			if_member(RelationRelationId,
					  get_relname_relid(tables[table].name, own_schema()));
	return tables[table].relid;
}

/* Is the table there?  Not if it is newer than the installed version. */
bool
own_table_exists(OwnTable table)
{
	return OidIsValid(find_table(table));
}

/*
 * Does the table have the columns that this library expects?  It may also have
 * those of 0.2.0, and a ledger those of 0.1.0, which end before shared_with.
 */
static bool
has_expected_columns(OwnTable table, TupleDesc columns)
{
	const Oid *types = tables[table].types;
	int missing = 0;

	for (int i = 0; i < columns->natts; i++)
	{
		Oid type = TupleDescAttr(columns, i)->atttypid;

		if (!OidIsValid(types[i]) ||
			(types[i] == KEY_TYPE ? !OidIsValid(if_member(TypeRelationId, type))
								  : types[i] != type))
			return false;
	}
	while (OidIsValid(types[columns->natts + missing]))
		missing++;
	return missing <= tables[table].added ||
		   (table == TABLE_LEDGER && columns->natts == LEDGER_SHARED_WITH);
}

/*
 * If the table has been altered in a way that could lose a key, describe how.
 * Otherwise return NULL.
 */
static const char *
table_defect(OwnTable table, Relation relation)
{
	if (relation->rd_tableam != GetHeapamTableAmRoutine())
		return "is not a heap table";
	if (!RelationIsPermanent(relation) && table != TABLE_SCHEDULE)
		return "is unlogged";
	if (!has_expected_columns(table, RelationGetDescr(relation)))
		return "does not have the expected columns";
	if (relation->rd_rules != NULL)
		return "has a rule";
	if (find_inheritance_children(RelationGetRelid(relation), NoLock) != NIL)
		return "has an inheritance child";
	return NULL;
}

void
own_table_refuse(Relation relation, const char *defect)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table \"idemkey.%s\" %s", RelationGetRelationName(relation),
				   defect),
			errdetail("Keys could be lost, so the call is refused."),
			errhint("Undo that change to the table."));
}

/*
 * Open and lock one of our tables.  After any change to its definition, check
 * again that it is still safe to use.
 */
Relation
own_table_open(OwnTable table, LOCKMODE mode)
{
	Relation relation = try_table_open(find_table(table), mode);

	if (relation == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg(
				"table \"idemkey.%s\" of extension \"idemkey\" does not exist",
				tables[table].name));

	/*
	 * Taking the lock may have processed an invalidation that cleared relid.
	 * Set it again, or invalidate_tables() would miss later changes.
	 */
	tables[table].relid = RelationGetRelid(relation);

	if (tables[table].checked_in != generation)
	{
		uint64 checking = generation;
		const char *defect = table_defect(table, relation);

		if (defect != NULL)
			own_table_refuse(relation, defect);
		tables[table].checked_in = checking;
	}
	return relation;
}

/*
 * Begin a scan by primary key.  We look the index up each time, because REINDEX
 * CONCURRENTLY changes its OID.
 */
SysScanDesc
own_table_scan(Relation relation, Snapshot snapshot, int nkeys, ScanKey keys)
{
	Oid index = RelationGetPrimaryKeyIndex(relation, false);

	if (!OidIsValid(index))
		own_table_refuse(relation, "has no primary key");
	return systable_beginscan(relation, index, true, snapshot, nkeys, keys);
}
