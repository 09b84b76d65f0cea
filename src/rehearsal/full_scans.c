/*
 * full_scans.c
 *		The tables that a query's plan reads whole.
 *
 * The server's counters are not enough.  They miss a pass over a whole index,
 * and a scan that was never started because the sample had no rows to join.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "rehearsal/full_scans.h"

/* In a migration, a test for null is usually true of most rows. */
static bool
narrows(const List *conditions)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		if (!IsA(lfirst(cell), NullTest))
			return true;
	}
	return false;
}

static bool
is_full_scan(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return true;
		case T_IndexScan:
			return !narrows(((const IndexScan *) plan)->indexqual);
		case T_IndexOnlyScan:
			return !narrows(((const IndexOnlyScan *) plan)->indexqual);
		case T_BitmapHeapScan:
			return !narrows(((const BitmapHeapScan *) plan)->bitmapqualorig);
		default:
			return false;
	}
}

static bool
collect(PlanState *node, void *scans)
{
	PlanState *input = outerPlanState(node);

	/* An index read in order up to a limit, as for max(), is no full scan. */
	if (IsA(node, LimitState) &&
		(IsA(input, IndexScanState) || IsA(input, IndexOnlyScanState)))
		return false;

	if (is_full_scan(node->plan))
		*(List **) scans = lappend(*(List **) scans, node);
	return planstate_tree_walker(node, collect, scans);
}

/* Their ScanStates */
List *
full_scans_of(PlanState *plan)
{
	List *scans = NIL;

	(void) collect(plan, (void *) &scans);
	return scans;
}
