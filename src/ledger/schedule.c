/*
 * schedule.c
 *		When purge must next read each part of the ledger.
 *
 * An index on the expiry would tell purge what is due.  But every write would
 * pay for an entry, and making a tombstone could not be a HOT update.  So we
 * keep a sparse index of our own, whose rows we call reminders.
 *
 * The invariant: for each finished record, the record's extent has a reminder
 * that is due by the time that the record has expired.  Whoever writes a record
 * adds a reminder in the same transaction, unless this backend has already
 * added one that will do.  Purge removes a reminder only once it is due, and
 * only after reading the extent, for which it then adds the next one.
 *
 * A crash empties the schedule, and a rewrite of the ledger moves the records.
 * So one more row names the version of the ledger for which the schedule is
 * complete.  If that row is missing or out of date, purge reads every extent.
 *
 * No key is at stake here.  A lost reminder could only keep a record longer.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ledger/row.h"
#include "ledger/schedule.h"

PG_FUNCTION_INFO_V1(idemkey_schedule_record);

#define MAX_REMINDERS_AT_ONCE 10000

/* A reminder that this backend has added */
typedef struct Added
{
	BlockNumber first_block;
	TransactionId xid;
	TimestampTz due_at;
	uint64 generation; /* own_tables_generation() then; 0 if unused */
} Added;

/* The last few of them, by the number of their extent */
static Added added[16];

static void
forget_added(void)
{
	memset(added, 0, sizeof(added));
}

static void
end_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		forget_added();
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
				   SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		forget_added();
}

void
schedule_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}

/*
 * Keep the invariant for a record that has just been written to this block.
 *
 * An earlier reminder will do if no purge can have read the extent for it yet,
 * because it is not yet due or not yet committed.  The record is already in the
 * heap, so a purge that reads the extent later will see it.
 */
void
schedule_note(BlockNumber block, TimestampTz expiry)
{
	Added *last = &added[block / EXTENT_BLOCKS % lengthof(added)];
	TimestampTz now = GetCurrentTimestamp();
	Added next = {.first_block = block - block % EXTENT_BLOCKS,
				  .due_at = Max(expiry, now),
				  .generation = own_tables_generation()};

	if (expiry == DT_NOEND ||
		(last->generation == next.generation &&
		 last->first_block == next.first_block && last->due_at <= next.due_at &&
		 (last->due_at > now || last->xid == GetTopTransactionIdIfAny())))
		return;

	if (own_table_exists(TABLE_SCHEDULE))
		row_put(TABLE_SCHEDULE, NULL,
				(Datum[]){TimestampTzGetDatum(next.due_at),
						  Int64GetDatum(next.first_block), 0},
				(bool[]){false, false, true});
	next.xid = GetTopTransactionId();
	*last = next;
}

/*
 * Trigger on the ledger, for rows that do not come from record_write(): those
 * of a restore, a subscription or an operator's own statement.
 */
Datum
idemkey_schedule_record(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	TupleTableSlot *row;
	bool isnull;
	Datum expiry;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		elog(ERROR, "not called as a row trigger");
	row = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newslot
													 : trigger->tg_trigslot;
	expiry = slot_getattr(row, LEDGER_EXPIRES_AT + 1, &isnull);
	schedule_note(ItemPointerGetBlockNumber(&row->tts_tid),
				  DatumGetTimestampTz(expiry));
	return PointerGetDatum(NULL);
}

/*
 * Begin a scan of the rows that are due in a period, in order.  A dirty
 * snapshot takes no predicate locks, which could make a writer fail.
 */
static SysScanDesc
scan_period(Relation schedule, Snapshot dirty, TimestampTz from,
			TimestampTz until)
{
	Oid index =
		get_relname_relid("schedule_due", RelationGetNamespace(schedule));
	ScanKeyData keys[2];

	if (!OidIsValid(index))
		own_table_refuse(schedule, "has lost its index");
	ScanKeyInit(&keys[0], SCHEDULE_DUE_AT + 1, BTGreaterEqualStrategyNumber,
				F_TIMESTAMPTZ_GE, TimestampTzGetDatum(from));
	ScanKeyInit(&keys[1], SCHEDULE_DUE_AT + 1, BTLessEqualStrategyNumber,
				F_TIMESTAMPTZ_LE, TimestampTzGetDatum(until));
	InitDirtySnapshot(*dirty);
	return systable_beginscan(schedule, index, true, dirty, lengthof(keys),
							  keys);
}

/* Read the next row that no other transaction is adding or removing. */
static HeapTuple
next_settled(SysScanDesc scan, const SnapshotData *dirty, Datum *values,
			 bool *nulls)
{
	HeapTuple tuple;

	do
		tuple = systable_getnext(scan);
	while (tuple != NULL && (TransactionIdIsValid(dirty->xmin) ||
							 TransactionIdIsValid(dirty->xmax)));
	if (tuple != NULL)
		heap_deform_tuple(tuple, RelationGetDescr(scan->heap_rel), values,
						  nulls);
	return tuple;
}

/*
 * Return the first Reminders that are due in a period.  Set *extents to their
 * extents, as an OID list of first blocks that is at most max_extents long.
 */
List *
schedule_find_due(TimestampTz from, TimestampTz until, int max_extents,
				  List **extents)
{
	Relation schedule = own_table_open(TABLE_SCHEDULE, RowExclusiveLock);
	SnapshotData dirty;
	SysScanDesc scan = scan_period(schedule, &dirty, from, until);
	Datum values[SCHEDULE_COLUMNS];
	bool nulls[SCHEDULE_COLUMNS];
	List *reminders = NIL;
	HeapTuple tuple;

	/* We may be about to remove what this very transaction has added. */
	for (int i = 0; i < lengthof(added); i++)
	{
		if (added[i].due_at <= until)
			added[i].generation = 0;
	}

	*extents = NIL;
	while (list_length(reminders) < MAX_REMINDERS_AT_ONCE &&
		   (tuple = next_settled(scan, &dirty, values, nulls)) != NULL)
	{
		Reminder *reminder = palloc(sizeof(Reminder));

		*reminder = (Reminder){
			DatumGetTimestampTz(values[SCHEDULE_DUE_AT]),
			(BlockNumber) DatumGetInt64(values[SCHEDULE_FIRST_BLOCK]),
			tuple->t_self};
		if (list_length(*extents) == max_extents &&
			!list_member_oid(*extents, reminder->first_block))
			break;
		*extents = list_append_unique_oid(*extents, reminder->first_block);
		reminders = lappend(reminders, reminder);
	}
	systable_endscan(scan);
	table_close(schedule, NoLock);
	return reminders;
}

/* Delete a row, unless another purge has deleted it meanwhile.  Never waits. */
static void
delete_row(Relation schedule, ItemPointer tid)
{
	TM_FailureData failure;

	(void) table_tuple_delete(schedule, tid, GetCurrentCommandId(true),
							  InvalidSnapshot, InvalidSnapshot, false, &failure,
							  false);
}

/*
 * Remove Reminders that schedule_find_due() returned.  The caller must have
 * held a snapshot since then, so that their slots cannot have been reused.
 */
void
schedule_remove(const List *reminders)
{
	Relation schedule = own_table_open(TABLE_SCHEDULE, RowExclusiveLock);

	CommandCounterIncrement();
	foreach_ptr (Reminder, reminder, reminders)
		delete_row(schedule, &reminder->tid);
	table_close(schedule, NoLock);
}

/*
 * Return a string that changes if the ledger is rewritten or our trigger is
 * altered, as by pg_restore --disable-triggers.  Returns NULL if the trigger
 * does not always fire, since then the schedule is never complete.
 */
char *
schedule_ledger_version(Relation ledger)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(ledger)));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1,
							  &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

		if (trigger->tgfoid == own_schedule_function() &&
			trigger->tgenabled == TRIGGER_FIRES_ALWAYS)
			version = psprintf("%u/%u", ledger->rd_rel->relfilenode,
							   HeapTupleHeaderGetRawXmin(tuple->t_data));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

/*
 * Does the schedule have a reminder for every record of this version of the
 * ledger?  We delete the rows of other versions on the way.
 */
bool
schedule_is_complete(const char *version)
{
	Relation schedule = own_table_open(TABLE_SCHEDULE, RowExclusiveLock);
	SnapshotData dirty;
	SysScanDesc scan = scan_period(schedule, &dirty, DT_NOEND, DT_NOEND);
	Datum values[SCHEDULE_COLUMNS];
	bool nulls[SCHEDULE_COLUMNS];
	bool is_complete = false;
	HeapTuple tuple;

	CommandCounterIncrement();
	while ((tuple = next_settled(scan, &dirty, values, nulls)) != NULL)
	{
		if (!nulls[SCHEDULE_LEDGER_VERSION] &&
			strcmp(TextDatumGetCString(values[SCHEDULE_LEDGER_VERSION]),
				   version) == 0)
			is_complete = true;
		else
			delete_row(schedule, &tuple->t_self);
	}
	systable_endscan(scan);
	table_close(schedule, NoLock);
	return is_complete;
}

void
schedule_mark_complete(const char *version)
{
	row_put(TABLE_SCHEDULE, NULL,
			(Datum[]){TimestampTzGetDatum(DT_NOEND), 0,
					  CStringGetTextDatum(version)},
			(bool[]){false, true, false});
}
