/*
 * writes.c
 *		Observing which tables a statement writes, and which values it changes.
 *
 * An UPDATE that stores the values that its rows already have shows nothing
 * about a second run.  So we take a digest of a table before a statement first
 * updates it, and compare that with another once the statement has ended.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "rehearsal/attempt.h"
#include "rehearsal/watch/assignments.h"
#include "rehearsal/watch/digest.h"
#include "rehearsal/watch/events.h"
#include "rehearsal/watch/writes.h"

/* A table that the statement has tried to write */
typedef struct WriteTarget
{
	Oid relid;
	bool is_written;
	Bitmapset *updated; /* the numbers of the columns that it has updated */
	Digest *before;		/* NULL if it has only inserted and deleted */
} WriteTarget;

static List *targets;
static List *probed; /* the OIDs that note_hidden() has looked at */

/* Find or add a target.  Call this in events_context(). */
static WriteTarget *
target_for(Oid relid)
{
	foreach_ptr (WriteTarget, target, targets)
		if (target->relid == relid)
			return target;
	targets = lappend(targets, palloc0(sizeof(WriteTarget)));
	((WriteTarget *) llast(targets))->relid = relid;
	return llast(targets);
}

/* Return the table that a plan writes first, and not one of its partitions. */
static Oid
written_table(const PlannedStmt *plan)
{
	return rt_fetch(IsA(plan->planTree, ModifyTable)
						? ((ModifyTable *) plan->planTree)->nominalRelation
						: (Index) linitial_int(plan->resultRelations),
					plan->rtable)
		->relid;
}

void
writes_begin(const QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(events_context());
	WriteTarget *target = target_for(written_table(query->plannedstmt));
	bool is_first = target->updated == NULL;

	foreach_ptr (const RTEPermissionInfo, table,
				 planned_permissions(query->plannedstmt))
		for (int i = -1; table->relid == target->relid &&
						 (i = bms_next_member(table->updatedCols, i)) >= 0;)
			target->updated = bms_add_member(
				target->updated, i + FirstLowInvalidHeapAttributeNumber);
	if (is_first && target->updated != NULL && !target->is_written)
		target->before = digest_take(target->relid);
	MemoryContextSwitchTo(caller);
}

/* Has this transaction written a row of any of these ResultRelInfos? */
static bool
has_been_written(List *results)
{
	ListCell *cell;

	foreach (cell, results)
	{
		Datum relid = ObjectIdGetDatum(RelationGetRelid(
			((ResultRelInfo *) lfirst(cell))->ri_RelationDesc));

		if (DatumGetInt64(
				DirectFunctionCall1(pg_stat_get_xact_tuples_inserted, relid)) ||
			DatumGetInt64(
				DirectFunctionCall1(pg_stat_get_xact_tuples_updated, relid)) ||
			DatumGetInt64(
				DirectFunctionCall1(pg_stat_get_xact_tuples_deleted, relid)))
			return true;
	}
	return false;
}

/*
 * Did the query write any row?  es_processed omits rows written in a WITH
 * clause, so for those we use the statistics counters.
 */
static bool
found_rows(const QueryDesc *query)
{
	const EState *estate = query->estate;

	if (!query->plannedstmt->hasModifyingCTE)
		return estate->es_processed > 0;
	return has_been_written(estate->es_opened_result_relations) ||
		   has_been_written(estate->es_tuple_routing_result_relations);
}

/* Add an event if the current role sees no row of a table that has some. */
static void
note_hidden(void *arg)
{
	Oid relid = *(Oid *) arg;
	const Digest *digest = digest_take(relid);

	SPI_connect();
	SPI_execute(psprintf("SELECT FROM %s LIMIT 1", table_identity(relid)), true,
				0);
	if (SPI_processed == 0 && (digest == NULL || digest->rows > 0))
		event_add((WatchEvent){
			EVENT_HIDDEN, relid,
			.text = psprintf(
				"Row security hides every row of %s from role %s, so this statement changes nothing, and succeeds",
				table_identity(relid),
				quote_identifier(GetUserNameFromId(GetUserId(), false)))});
	SPI_finish();
}

void
writes_end(const QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(events_context());
	WriteTarget *target = target_for(written_table(query->plannedstmt));

	target->is_written |= found_rows(query);
	foreach_ptr (RangeTblEntry, table,
				 target->is_written ? NIL : query->plannedstmt->rtable)
	{
		if (table->rtekind != RTE_RELATION ||
			list_member_oid(probed, table->relid) ||
			(query->operation == CMD_INSERT && table->relid == target->relid) ||
			check_enable_rls(table->relid, InvalidOid, true) != RLS_ENABLED)
			continue;
		probed = lappend_oid(probed, table->relid);
		attempt(note_hidden, &table->relid, false);
	}
	MemoryContextSwitchTo(caller);
}

static void
note_changed_column(Oid relid, AttrNumber column)
{
	event_add((WatchEvent){
		EVENT_CHANGED, relid, column, assignment_is_salted(relid, column),
		.name = psprintf("%s.%s", get_rel_name(relid),
						 get_attname(relid, column, false))});
}

/* Add an event if an update has made "count" values null without saying so. */
static void
note_erased(Oid relid, AttrNumber column, int64 count)
{
	ValueSource source = assignment_source(relid, column);

	if (count > 0 && (source == VALUE_ITSELF || source == VALUE_LOOK_UP))
		event_add((WatchEvent){
			EVENT_ERASED, relid, column, source == VALUE_ITSELF,
			.text = psprintf(
				"This erased %s.%s in %lld row%s, for which %s. Leave such rows out with WHERE, or use coalesce()",
				table_identity(relid),
				quote_identifier(get_attname(relid, column, false)),
				(long long) count, count == 1 ? "" : "s",
				source == VALUE_ITSELF ? "its expression is null"
									   : "its subquery finds no value")});
}

/*
 * Add an event for each column whose values have changed.  Returns false if
 * none has.  A timestamp that the statement did not assign was set by a trigger
 * for any write, so it does not count.
 */
static bool
compare_digests(const WriteTarget *target, const Digest *before,
				const Digest *after)
{
	bool any = false;

	for (int i = 0; i < Min(before->width, after->width); i++)
	{
		const ColumnDigest *old = &before->columns[i];
		const ColumnDigest *new = &after->columns[i];

		if (old->hash == new->hash ||
			(new->is_timestamp && !bms_is_member(i + 1, target->updated)))
			continue;
		any = true;
		note_changed_column(target->relid, i + 1);
		if (before->rows == after->rows)
			note_erased(target->relid, i + 1, old->values - new->values);
	}
	return any;
}

/* Add the events for a table that was written.  False if no value changed. */
static bool
note_changes(const WriteTarget *target)
{
	const Digest *after = target->before ? digest_take(target->relid) : NULL;

	if (get_rel_name(target->relid) == NULL)
		return true;
	if (after == NULL || !compare_digests(target, target->before, after))
	{
		/* Values that move between rows change only the hash of whole rows. */
		if (after != NULL && after->hash == target->before->hash)
			return false;
		for (int i = -1; (i = bms_next_member(target->updated, i)) >= 0;)
			note_changed_column(target->relid, i);
	}
	event_add((WatchEvent){EVENT_CHANGED, target->relid,
						   .name = get_rel_name(target->relid)});
	return true;
}

WriteSummary
writes_report(void)
{
	WriteSummary summary = {0};

	foreach_ptr (const WriteTarget, target, targets)
	{
		summary.wrote_rows |= target->is_written;
		for (int i = -1; (i = bms_next_member(target->updated, i)) >= 0;)
			summary.computes |=
				assignment_source(target->relid, i) != VALUE_CONSTANT;
		summary.found_none |= !target->is_written;
		summary.changed_values |= target->is_written && note_changes(target);
	}
	targets = probed = NIL;
	return summary;
}
