/*
 * record.h
 *		The ledger: one record for each key that has been used.
 */
#ifndef IDEMKEY_RECORD_H
#define IDEMKEY_RECORD_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

#include "key/key.h"

#define SCOPE_MAX_LENGTH 255

/* The values are stored, so they can never change. */
typedef enum RecordState
{
	RECORD_SUCCEEDED = 's', /* applied, and its result is saved */
	RECORD_CANCELLED = 'x', /* never applied, and closed to a late arrival */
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
	TimestampTz expires_at;

	/* The row version that this was read from; invalid in a new record */
	ItemPointerData tid;
	TransactionId xmin;

	/* Set by record_probe() while that transaction is in progress */
	TransactionId inserter;
	TransactionId deleter;
} Record;

extern bool record_find(const RecordId *id, Snapshot snapshot, Record *record);
extern bool record_probe(const RecordId *id, Record *record);
extern void record_write(Record *record);
extern const char *record_state_name(RecordState state);

#endif /* IDEMKEY_RECORD_H */
