/*
 * purge.h
 *		Turning old records into tombstones, and removing old tombstones.
 */
#ifndef IDEMKEY_PURGE_H
#define IDEMKEY_PURGE_H

#include "datatype/timestamp.h"
#include "storage/block.h"

/* One pass over the ledger.  It starts out zeroed. */
typedef struct Purge
{
	TimestampTz began;
	BlockNumber next;
	BlockNumber end;
	bool batch_checked; /* this batch has looked for a restore */
	bool stopped;		/* and has found one */
	int64 buried;
	int64 removed;
} Purge;

extern bool purge_batch(Purge *purge);

#endif /* IDEMKEY_PURGE_H */
