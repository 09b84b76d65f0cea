/*
 * tables.c
 *		Observing the locks, rewrites and scans of tables during a rehearsal.
 *
 * We watch only the tables that existed when the session began.  A table that
 * the migration creates has no other users to block.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "lint/model/lock_names.h"
#include "rehearsal/tables.h"

typedef struct Watched
{
	Oid relid;

	/* The table's state when we last looked */
	Oid schema;
	NameData name;
	Oid file;
	int64 scans;
	LOCKMODE held;
	bool scanned; /* has a plan scanned it since then? */

	/*
	 * The heaviest work and lock since the last report.  work is NULL if none.
	 */
	const char *work;
	LOCKMODE mode;
} Watched;

static const char locks[] = "locks";
static const char scans[] = "scans";

static bool listed;
static List *tables;

static int64
count_of(PGFunction counter, Oid relid)
{
	return DatumGetInt64(DirectFunctionCall1(counter, ObjectIdGetDatum(relid)));
}

static void
identify(Watched *table, Form_pg_class form)
{
	table->relid = form->oid;
	table->schema = form->relnamespace;
	table->name = form->relname;
	table->file = form->relfilenode;
}

static void
list_tables(void)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);
		MemoryContext caller;
		Watched *table;

		if (form->oid < FirstNormalObjectId ||
			(form->relkind != RELKIND_RELATION &&
			 form->relkind != RELKIND_PARTITIONED_TABLE &&
			 form->relkind != RELKIND_MATVIEW))
			continue;
		caller = MemoryContextSwitchTo(TopMemoryContext);
		table = palloc0(sizeof(Watched));
		tables = lappend(tables, table);
		MemoryContextSwitchTo(caller);
		identify(table, form);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	listed = true;
}

static LOCKMODE
strongest_lock(const Watched *table)
{
	LOCKMODE mode = AccessExclusiveLock;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table->relid);
	while (mode > table->held && !LockHeldByMe(&tag, mode, false))
		mode--;
	return mode;
}

/* Does the table have a new relfilenode?  This also refreshes its name. */
static bool
has_moved(Watched *table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table->relid));
	Oid before = table->file;

	if (tuple == NULL)
		return false;
	identify(table, (Form_pg_class) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return table->file != before;
}

/* Update a table's entry.  Returns true if it was rewritten and had rows. */
static bool
note_work(Watched *table, bool truncating)
{
	LOCKMODE mode = strongest_lock(table);
	int64 scan_count;
	bool moved;

	if (mode == NoLock && !table->scanned)
		return false;
	scan_count = count_of(pg_stat_get_xact_numscans, table->relid);
	moved = mode == AccessExclusiveLock && has_moved(table);

	if (moved)
		table->work = truncating ? "empties" : "rewrites";
	else if ((table->scanned || scan_count > table->scans) &&
			 (table->work == NULL || table->work == locks))
		table->work = scans;
	else if (mode > Max(table->held, AccessShareLock) && table->work == NULL)
		table->work = locks;

	if (table->work != NULL)
		table->mode = Max(table->mode, Max(mode, AccessShareLock));
	table->held = mode;
	table->scanned = false;
	table->scans = scan_count;
	return moved && !truncating &&
		   count_of(pg_stat_get_xact_tuples_returned, table->relid) > 0;
}

/*
 * Update every table's entry.  Call this while the transaction still holds its
 * locks.  Returns true if any rows were rewritten.
 */
bool
tables_note_work(bool truncating)
{
	bool rewrote = false;
	ListCell *cell;

	if (!listed)
		list_tables();
	CommandCounterIncrement();
	foreach (cell, tables)
		rewrote |= note_work(lfirst(cell), truncating);
	return rewrote;
}

static Watched *
find_table(Relation relation)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		if (((Watched *) lfirst(cell))->relid == RelationGetRelid(relation))
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Record a plan's full scans.  We skip the plan if its first table is new and
 * empty, as when a new table gets a foreign key, because that query would end
 * at once in production too.
 */
void
tables_note_scans(const List *nodes)
{
	List *found = NIL;
	ListCell *cell;

	foreach_ptr (const ScanState, node, nodes)
	{
		Watched *table = find_table(node->ss_currentRelation);

		if (table != NULL)
			found = lappend(found, table);
		else if (((const Scan *) node->ps.plan)->scanrelid == 1 &&
				 RelationGetNumberOfBlocks(node->ss_currentRelation) == 0)
			return;
	}
	foreach (cell, found)
		((Watched *) lfirst(cell))->scanned = true;
}

void
tables_note_transaction_end(void)
{
	ListCell *cell;

	foreach (cell, tables)
		((Watched *) lfirst(cell))->held = NoLock;
}

/*
 * Read the scan counters again.  The server may flush and zero them whenever
 * the session is idle between transactions.
 */
void
tables_reset_counts(void)
{
	foreach_ptr (Watched, table, tables)
		if (table->scans > 0)
			table->scans = count_of(pg_stat_get_xact_numscans, table->relid);
}

void
tables_describe_work(StringInfo out)
{
	const char *separator = "";

	foreach_ptr (Watched, table, tables)
	{
		if (table->work == NULL)
			continue;
		appendStringInfo(
			out, "%s%s %s (%s)", separator, table->work,
			quote_qualified_identifier(get_namespace_name(table->schema),
									   NameStr(table->name)),
			lock_mode_name(table->mode));
		separator = ", ";
		table->work = NULL;
		table->mode = NoLock;
	}
}
