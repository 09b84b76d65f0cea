/*
 * outbox.h
 *		The requests of enqueued effects, and the order in which they fall due.
 */
#ifndef IDEMKEY_OUTBOX_H
#define IDEMKEY_OUTBOX_H

#include "utils/jsonb.h"

#include "ledger/record.h"

/* A row of idemkey.outbox */
typedef struct OutboxEntry
{
	RecordId id;
	const char *operation;
	Jsonb *request; /* may be toasted */

	/* When take() should next consider the effect; DT_NOEND for never */
	TimestampTz due_at;

	/* Might the latest attempt have applied the effect? */
	bool in_doubt;

	ItemPointerData tid; /* the row this was read from; invalid if new */
} OutboxEntry;

typedef struct OutboxScan OutboxScan;

extern bool outbox_find(const RecordId *id, OutboxEntry *entry);
extern void outbox_write(OutboxEntry *entry);
extern void outbox_delete(const RecordId *id);

extern OutboxScan *outbox_begin_scan(const char *operation, TimestampTz now,
									 bool with_doubtful);
extern bool outbox_next(OutboxScan *scan, OutboxEntry *entry);
extern void outbox_end_scan(OutboxScan *scan);

#endif /* IDEMKEY_OUTBOX_H */
