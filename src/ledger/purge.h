/*
 * purge.h
 *		Turning old records into tombstones, and removing old tombstones.
 */
#ifndef IDEMKEY_PURGE_H
#define IDEMKEY_PURGE_H

#include "datatype/timestamp.h"
#include "storage/block.h"

#define LEDGER_VERSION_SIZE 24

/*
 * The state of one pass over the ledger.  Before the first batch, set
 * may_commit and zero the rest.
 */
typedef struct Purge
{
	bool may_commit;   /* will the caller commit after each batch? */
	TimestampTz began; /* records that expired by this time are purged */

	/* First we follow the schedule. */
	bool has_reminders;	 /* might more of them be due? */
	TimestampTz reached; /* none that is due before this is left */

	/* If that is incomplete, we then sweep the whole ledger. */
	BlockNumber next; /* first block of the next batch */
	BlockNumber end; /* the sweep stops before this block; 0 if there is none */
	char version[LEDGER_VERSION_SIZE]; /* of the ledger; empty if it has none */

	/* The last batch that deferred records, and how long to wait for it */
	TransactionId deferring_xid;
	int naps_left;

	int64 buried;  /* records turned into tombstones */
	int64 removed; /* records deleted */
} Purge;

extern bool purge_batch(Purge *purge);

#endif /* IDEMKEY_PURGE_H */
