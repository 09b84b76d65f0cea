/*
 * purge.h
 *		Turning old records into tombstones, and removing old tombstones.
 */
#ifndef IDEMKEY_PURGE_H
#define IDEMKEY_PURGE_H

#include "datatype/timestamp.h"
#include "storage/block.h"

/* The state of one pass over the ledger.  Zero it before the first batch. */
typedef struct Purge
{
	TimestampTz began;	/* records that expired by this time are purged */
	BlockNumber next;	/* first block of the next batch */
	BlockNumber end;	/* the pass stops before this block */
	bool batch_checked; /* has this batch checked for a restore? */
	bool stopped;		/* is a restore in progress? */
	int64 buried;		/* records turned into tombstones */
	int64 removed;		/* records deleted */
} Purge;

extern bool purge_batch(Purge *purge);

#endif /* IDEMKEY_PURGE_H */
