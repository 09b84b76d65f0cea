/*
 * full_scans.c
 *		Finding the tables that a query's plan reads in full.
 *
 * The server's statistics counters are not enough.  They miss a pass over a
 * whole index, and a scan that never started because the sample data had no
 * rows to join.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "rehearsal/watch/full_scans.h"

/*
 * Do index conditions narrow a scan?  A null test does not count, since in a
 * migration it is usually true of most rows.
 */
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

/*
 * Was a scan with no filter left on a row, as for EXISTS?  It would then stop
 * as early in a large table.
 */
static bool
stopped_early(const ScanState *scan)
{
	return scan->ps.qual == NULL && !TupIsNull(scan->ss_ScanTupleSlot);
}

/* Is it an inner join that reads each of its inputs once? */
static bool
reads_both_inputs(const PlanState *node)
{
	return (IsA(node, HashJoinState) || IsA(node, MergeJoinState)) &&
		   (((const JoinState *) node)->jointype == JOIN_INNER ||
			((const JoinState *) node)->jointype == JOIN_SEMI);
}

/*
 * List the full scans under such a join.  If one input has none, and so has few
 * rows, a large table on the other side would be looked up by its index
 * instead.
 */
static List *
join_scans(PlanState *join)
{
	List *outer = full_scans_of(outerPlanState(join));
	List *inner = full_scans_of(innerPlanState(join));
	List *scans = NIL;

	foreach_ptr (PlanState, scan, list_concat_copy(outer, inner))
		if ((outer != NIL && inner != NIL) || IsA(scan, SeqScanState))
			scans = lappend(scans, scan);
	return scans;
}

/* A walker that appends to the List which "scans" points to */
static bool
collect(PlanState *node, void *scans)
{
	PlanState *input = outerPlanState(node);

	/*
	 * An index read in order up to a limit, as for max(), is no full scan.  Nor
	 * is anything under LIMIT 0.
	 */
	if (IsA(node, LimitState) &&
		(IsA(input, IndexScanState) || IsA(input, IndexOnlyScanState) ||
		 (((LimitState *) node)->lstate == LIMIT_EMPTY &&
		  !((LimitState *) node)->noCount &&
		  ((LimitState *) node)->count == 0)))
		return false;

	if (reads_both_inputs(node) && node->initPlan == NIL &&
		node->subPlan == NIL)
	{
		*(List **) scans = list_concat(*(List **) scans, join_scans(node));
		return false;
	}
	if (is_full_scan(node->plan) && !stopped_early((ScanState *) node))
		*(List **) scans = lappend(*(List **) scans, node);
	return planstate_tree_walker(node, collect, scans);
}

/* List the ScanStates of a plan's full scans. */
List *
full_scans_of(PlanState *plan)
{
	List *scans = NIL;

	(void) collect(plan, (void *) &scans);
	return scans;
}
