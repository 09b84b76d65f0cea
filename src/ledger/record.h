/*
 * record.h
 *		The ledger: one record for each key that has been used.
 */
#ifndef IDEMKEY_RECORD_H
#define IDEMKEY_RECORD_H

#include "access/htup.h"
#include "datatype/timestamp.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "key/key.h"

#define SCOPE_MAX_LENGTH 255

/* The values are stored, so they can never change. */
typedef enum RecordState
{
	RECORD_CLAIMED = 'c',	/* its transaction has yet to give a result */
	RECORD_SUCCEEDED = 's', /* applied, and its result is saved */
	RECORD_CANCELLED = 'x', /* never applied, and closed to a late arrival */
	RECORD_EXPIRED = 't',	/* a tombstone: applied, but its result is gone */
} RecordState;

typedef struct RecordId
{
	text *scope;
	Key *key;
} RecordId;

typedef struct Record
{
	RecordId id;
	RecordState state;
	const char *operation;
	const char *role;
	bytea *fingerprint;
	bytea *result; /* packed, and perhaps toasted */
	TimestampTz created_at;
	TimestampTz expires_at; /* when purge may act on it */

	/* The row version that this was read from; invalid in a new record */
	ItemPointerData tid;
	TransactionId xmin;

	/* Set by record_probe() while that transaction is in progress */
	TransactionId inserter;
	TransactionId deleter;
} Record;

static inline bool
record_has_result(const Record *record)
{
	return record->state == RECORD_SUCCEEDED;
}

/* Only purge and forget() change such a record. */
static inline bool
record_is_finished(const Record *record)
{
	return record_has_result(record) || record->state == RECORD_CANCELLED ||
		   record->state == RECORD_EXPIRED;
}

extern Record record_from_tuple(Relation ledger, HeapTuple tuple);
extern bool record_find(const RecordId *id, Snapshot snapshot, Record *record);
extern bool record_probe(const RecordId *id, Record *record);
extern void record_write(Record *record);
extern void record_bury(Record *record, TimestampTz until);
extern void record_delete(Record *record);
extern const char *record_state_name(RecordState state);

#endif /* IDEMKEY_RECORD_H */
