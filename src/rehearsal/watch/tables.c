/*
 * tables.c
 *		Observing the locks, rewrites and scans of tables during a rehearsal.
 *
 * We watch only the tables that existed when the session began.  A table that
 * the migration creates has no other users to block.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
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

#include "lint/model/lock_names.h"
#include "rehearsal/watch/events.h"
#include "rehearsal/watch/tables.h"

typedef struct Watched
{
	Oid relid;
	bool is_view; /* a materialized one */

	/* The table's state when we last looked */
	Oid schema;
	NameData name;
	Oid file;
	Oid newest_file; /* the highest of any index that it may have had */
	int64 scans;
	LOCKMODE held;
	bool scanned;	/* has a plan scanned it since then? */
	bool is_parent; /* only to check another table's foreign key? */

	/*
	 * The heaviest work and lock since the last report.  work is NULL if none.
	 */
	const char *work;
	LOCKMODE mode;
} Watched;

static const char locks[] = "locks";
static const char scans[] = "scans";

static List *tables;

/* Read one of the statistics counters of this transaction. */
static int64
count_of(PGFunction counter, Oid relid)
{
	return DatumGetInt64(DirectFunctionCall1(counter, ObjectIdGetDatum(relid)));
}

/* Take a table's name and file from its row of pg_class. */
static void
identify(Watched *table, Form_pg_class form)
{
	table->relid = form->oid;
	table->is_view = form->relkind == RELKIND_MATVIEW;
	table->schema = form->relnamespace;
	table->name = form->relname;
	table->file = form->relfilenode;
}

void
tables_list(void)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	Oid newest_file = InvalidOid;
	HeapTuple tuple;

	tables = NIL;
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);
		MemoryContext caller;
		Watched *table;

		newest_file = Max(newest_file, form->relfilenode);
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
	foreach_ptr (Watched, table, tables)
		table->newest_file = newest_file;
}

/* Return the strongest lock that this transaction has taken on a table. */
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

/*
 * Has an index of a table that we have locked been built since the last look?
 */
static bool
has_new_index(Watched *table)
{
	Relation relation = try_relation_open(table->relid, NoLock);
	Oid before = table->newest_file;
	ListCell *cell;

	if (relation == NULL)
		return false;
	foreach (cell, RelationGetIndexList(relation))
	{
		HeapTuple tuple =
			SearchSysCache1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));

		table->newest_file =
			Max(table->newest_file,
				((Form_pg_class) GETSTRUCT(tuple))->relfilenode);
		ReleaseSysCache(tuple);
	}
	relation_close(relation, NoLock);
	return table->newest_file > before;
}

/*
 * Do we hold a lock that stops the writers of a table which still exists?  A
 * materialized view has only readers.
 */
static bool
stops_writers(const Watched *table)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table->relid);
	return table->held >= (table->is_view ? AccessExclusiveLock : ShareLock) &&
		   LockHeldByMe(&tag, table->held, false) &&
		   SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table->relid));
}

/*
 * Return a table whose writers we stop: this one if possible, or else the
 * oldest.  NULL if there is none.
 */
static const Watched *
blocked_table(const Watched *preferred)
{
	const Watched *oldest = NULL;

	if (stops_writers(preferred))
		return preferred;
	foreach_ptr (const Watched, table, tables)
		if (stops_writers(table) &&
			(oldest == NULL || table->relid < oldest->relid))
			oldest = table;
	return oldest;
}

static const char *
name_of(const Watched *table)
{
	return quote_qualified_identifier(get_namespace_name(table->schema),
									  NameStr(table->name));
}

/*
 * Add an event for a pass over a table, if it keeps writers waiting.  Under
 * another table's lock, any pass counts as a scan.
 */
static void
note_pass(const Watched *table, const char *kind, const char *verb)
{
	const Watched *blocked = blocked_table(table);

	if (blocked != NULL && get_rel_name(table->relid) != NULL)
		event_add((WatchEvent){
			blocked == table || strcmp(kind, EVENT_JOIN) == 0 ? kind
															  : EVENT_SCAN,
			table->relid, .other = blocked->relid, .name = name_of(table),
			.text = psprintf(
				"This statement was seen to %s %s. Meanwhile the %s lock on %s stops its %s",
				verb, name_of(table), lock_mode_name(blocked->held),
				name_of(blocked),
				blocked->held == AccessExclusiveLock ? "readers and writers"
													 : "writers")});
}

/* Update a table's entry.  Returns true if it was rewritten and had rows. */
static bool
note_work(Watched *table, const Node *ddl)
{
	bool truncating = ddl != NULL && IsA(ddl, TruncateStmt);
	LOCKMODE before = table->held;
	LOCKMODE mode = strongest_lock(table);
	int64 scan_count;
	bool scanned;
	bool moved;
	bool indexed;

	if (mode == NoLock && !table->scanned)
		return false;
	scan_count = count_of(pg_stat_get_xact_numscans, table->relid);
	scanned = table->scanned || scan_count > table->scans;
	moved = mode == AccessExclusiveLock && has_moved(table);
	indexed =
		(scanned || moved) && mode > RowExclusiveLock && has_new_index(table);
	table->held = mode;
	table->scanned = false;
	table->scans = scan_count;

	if (moved)
		table->work = truncating ? "empties" : "rewrites";
	else if (scanned && (table->work == NULL || table->work == locks))
		table->work = scans;
	else if (mode > Max(before, AccessShareLock) && table->work == NULL)
		table->work = locks;
	if (table->work != NULL)
		table->mode = Max(table->mode, Max(mode, AccessShareLock));

	if (moved && truncating)
		event_add((WatchEvent){EVENT_EMPTIED, table->relid});
	else if (moved)
		note_pass(table, EVENT_REWRITE, "rewrite");
	else if (scanned && !table->is_parent && ddl != NULL && !truncating &&
			 !stores_query(ddl))
	{
		if (indexed)
			note_pass(table, EVENT_INDEX, "build an index on");
		else
			note_pass(table, EVENT_VALIDATION, "check every row of");
	}

	table->is_parent = false;

	return moved && !truncating &&
		   count_of(pg_stat_get_xact_tuples_returned, table->relid) > 0;
}

bool
tables_note_work(const Node *ddl)
{
	bool rewrote = false;

	CommandCounterIncrement();
	foreach_ptr (Watched, table, tables)
		rewrote |= note_work(table, ddl);
	return rewrote;
}

static Watched *
find_table(Oid relid)
{
	foreach_ptr (Watched, table, tables)
		if (table->relid == relid)
			return table;
	return NULL;
}

void
tables_ignore_scan(Oid relid)
{
	Watched *table = find_table(relid);

	if (table != NULL)
		table->scans++;
}

/* Is a scan of the table that its query names first? */
static bool
is_first_table(const ScanState *node)
{
	return ((const Scan *) node->ps.plan)->scanrelid == 1;
}

/*
 * We skip a plan if its first table is new and
 * empty, as when a new table gets a foreign key, because that query would end
 * at once in production too.
 */
void
tables_note_scans(const List *nodes, PlanOrigin origin)
{
	foreach_ptr (const ScanState, node, nodes)
		if (is_first_table(node) &&
			find_table(RelationGetRelid(node->ss_currentRelation)) == NULL &&
			RelationGetNumberOfBlocks(node->ss_currentRelation) == 0)
			return;

	foreach_ptr (const ScanState, node, nodes)
	{
		Watched *table = find_table(RelationGetRelid(node->ss_currentRelation));

		if (table == NULL)
			continue;
		if (origin == PLAN_OF_VALIDATION)
			table->is_parent =
				!is_first_table(node) && (table->is_parent || !table->scanned);
		else
			note_pass(table, origin == PLAN_OF_JOIN ? EVENT_JOIN : EVENT_SCAN,
					  "read all of");
		table->scanned = true;
	}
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

const char *
tables_describe_work(void)
{
	StringInfoData text;

	initStringInfo(&text);
	foreach_ptr (Watched, table, tables)
	{
		if (table->work == NULL)
			continue;
		appendStringInfo(&text, "%s%s %s (%s)", text.len > 0 ? ", " : "",
						 table->work, name_of(table),
						 lock_mode_name(table->mode));
		table->work = NULL;
		table->mode = NoLock;
	}
	return text.data;
}
