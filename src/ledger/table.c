/*
 * table.c
 *		Finding, checking and reading the extension's own tables.
 *
 * The tables are closed to the roles that make keyed calls.  They are read as
 * catalogs are, below the level of privileges, so that no call ever runs as
 * another role.  row.c writes to them.
 *
 * This library also serves a database that still has the tables of 0.1.0,
 * until ALTER EXTENSION UPDATE is run there.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "ledger/table.h"

/* Stands for the type idemkey, whose OID differs between databases */
#define KEY_TYPE PG_UINT32_MAX

static struct
{
	const char *name;
	Oid types[POLICY_COLUMNS + 1]; /* of its columns, ending with InvalidOid */
	Oid relid;					   /* invalid until looked up */
	uint64 checked_in;			   /* the generation in which it last passed */
} tables[TABLE_COUNT] = {
	[TABLE_LEDGER] = {"ledger",
					  {TIMESTAMPTZOID, TIMESTAMPTZOID, CHAROID, KEY_TYPE,
					   TEXTOID, TEXTOID, TEXTOID, BYTEAOID, BYTEAOID, TEXTOID,
					   BOOLOID}},
	[TABLE_PROGRESS] = {"progress",
						{TIMESTAMPTZOID, INT4OID, INT4OID, BOOLOID, BOOLOID,
						 UUIDOID, KEY_TYPE, TEXTOID, JSONBOID, JSONBOID}},
	[TABLE_SHAPE] = {"shape", {INT8OID, BYTEAOID}},
	[TABLE_POLICY] = {"policy",
					  {TEXTOID, INTERVALOID, INTERVALOID, TEXTARRAYOID, BOOLOID,
					   TEXTOID, TEXTOID, INTERVALOID, INT4OID, TEXTOID, TEXTOID,
					   BOOLOID}},
	[TABLE_REVOKED] = {"revoked_prefixes", {TEXTOID}},
	[TABLE_AUDIT] = {"audit",
					 {TIMESTAMPTZOID, TEXTOID, TEXTOID, TEXTOID, TEXTOID,
					  TEXTOID, KEY_TYPE, INT4OID, TEXTOID, TEXTOID}},
	[TABLE_NAMESPACE] = {"namespace", {TEXTOID, TIMESTAMPTZOID}},
	[TABLE_FIRST_WRITE] = {"first_write", {TIMESTAMPTZOID}},
};

static uint64 generation = 1;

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

/* Changes whenever anything cached from our tables may be stale.  Never 0. */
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

/* An object that only has the right name could be anybody's. */
static Oid
if_member(Oid catalog, Oid object)
{
	Oid extension = get_extension_oid("idemkey", false);

	return getExtensionOfObject(catalog, object) == extension ? object
															  : InvalidOid;
}

/* A function of the extension, or InvalidOid if this version has none such */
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

static Oid
find_table(OwnTable table)
{
	if (!OidIsValid(tables[table].relid))
		tables[table].relid =
			if_member(RelationRelationId,
					  get_relname_relid(tables[table].name, own_schema()));
	return tables[table].relid;
}

/* False for a table that came after the version that is installed */
bool
own_table_exists(OwnTable table)
{
	return OidIsValid(find_table(table));
}

static bool
has_expected_columns(OwnTable table, TupleDesc columns)
{
	const Oid *types = tables[table].types;

	for (int i = 0; i < columns->natts; i++)
	{
		Oid type = TupleDescAttr(columns, i)->atttypid;

		if (!OidIsValid(types[i]) ||
			(types[i] == KEY_TYPE ? !OidIsValid(if_member(TypeRelationId, type))
								  : types[i] != type))
			return false;
	}
	return !OidIsValid(types[columns->natts]) ||
		   (table == TABLE_LEDGER && columns->natts == LEDGER_SHARED_WITH);
}

/* Says how a table has been altered so that it could lose a key, or NULL. */
static const char *
table_defect(OwnTable table, Relation relation)
{
	if (relation->rd_tableam != GetHeapamTableAmRoutine())
		return "is not a heap table";
	if (!RelationIsPermanent(relation))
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

	/* Taking the lock may have cleared this, and later changes must count. */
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

/* Scan by primary key.  REINDEX CONCURRENTLY changes that index's OID. */
SysScanDesc
own_table_scan(Relation relation, Snapshot snapshot, int nkeys, ScanKey keys)
{
	Oid index = RelationGetPrimaryKeyIndex(relation, false);

	if (!OidIsValid(index))
		own_table_refuse(relation, "has no primary key");
	return systable_beginscan(relation, index, true, snapshot, nkeys, keys);
}
