/*
 * retire.h
 *		Purging one extent of the ledger.
 */
#ifndef IDEMKEY_RETIRE_H
#define IDEMKEY_RETIRE_H

#include "datatype/timestamp.h"
#include "storage/block.h"
#include "utils/relcache.h"

/* What the extents of one transaction share */
typedef struct PurgeBatch
{
	Relation ledger;
	TimestampTz cutoff; /* records that expired by this time are purged */
	bool may_defer;		/* can the caller commit, and then come back? */

	/* Zero these at the start. */
	bool checked;  /* has it checked for a restore? */
	bool stopped;  /* is a restore in progress? */
	bool deferred; /* is there a record to come back for? */
	int64 buried;  /* records turned into tombstones */
	int64 removed; /* records deleted */
} PurgeBatch;

extern TimestampTz retire_extent(PurgeBatch *batch, BlockNumber first_block);

#endif /* IDEMKEY_RETIRE_H */
