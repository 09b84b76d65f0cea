/*
 * outbox.h
 *		The requests of enqueued effects.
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

	/*
	 * Is the latest attempt's outcome unknown?  After a lapsed lease, this is
	 * set only once take() has met the row.
	 */
	bool in_doubt;

	ItemPointerData tid; /* the row this was read from; invalid if new */
} OutboxEntry;

extern const char *outbox_writer(const Record *record);
extern OutboxEntry outbox_entry_from_scan(Relation outbox, HeapTuple tuple);
extern bool outbox_find(const RecordId *id, OutboxEntry *entry);
extern void outbox_write(OutboxEntry *entry, const Record *record);
extern void outbox_delete(const RecordId *id);

#endif /* IDEMKEY_OUTBOX_H */
