/*
 * record.h
 *		The ledger: one record for each key that has been used.
 */
#ifndef IDEMKEY_RECORD_H
#define IDEMKEY_RECORD_H

#include "access/genam.h"
#include "access/htup.h"
#include "datatype/timestamp.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "key/key.h"

#define SCOPE_MAX_LENGTH 255

/*
 * The values are stored in the column ledger.state, so they must never change.
 */
typedef enum RecordState
{
	RECORD_NONE = 0,		/* not stored: the key is unused */
	RECORD_CLAIMED = 'c',	/* claim() is awaiting complete() */
	RECORD_SUCCEEDED = 's', /* applied, and its result is saved */
	RECORD_CANCELLED = 'x', /* never applied; a late request is refused */
	RECORD_EXPIRED = 't',	/* a tombstone: used, but its result is gone */

	/* States of effects outside the database, which also have a Progress row */
	RECORD_QUEUED = 'q',	/* owed, and not yet attempted */
	RECORD_PENDING = 'p',	/* a worker has the lease */
	RECORD_RETRYABLE = 'r', /* not applied, and may be tried again */
	RECORD_UNKNOWN = 'u',	/* perhaps applied */
	RECORD_DEAD = 'd',		/* out of attempts */
	RECORD_FAILED = 'f',	/* never applied, and its error is saved */
	RECORD_DONE = 'o',		/* applied, and its result is saved */
} RecordState;

/* The primary key of a record */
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
	const char *role; /* name of the role that first used the key */
	bytea *fingerprint;
	bytea *result; /* packed, and perhaps toasted */
	TimestampTz created_at;
	TimestampTz expires_at; /* when purge may act on the record */

	/*
	 * The policy's shared_with role when the record was first written, and
	 * whether the writer then had that role's privileges.  The name is empty if
	 * the policy named no role, or if version 0.1.0 wrote the record.
	 */
	const char *shared_with;
	bool in_shared_role;

	/*
	 * The schemas of the call that first used the key, as the text of an array.
	 * Empty if the key has a scope, or if a version before 0.3.0 wrote it.
	 */
	const char *schemas;

	/* The row version that this was read from; invalid in a new record */
	ItemPointerData tid;
	TransactionId xmin;

	/*
	 * Set by record_probe(): the other transactions, still in progress, that
	 * inserted this row version or are updating or deleting it.
	 * InvalidTransactionId if there is none.
	 */
	TransactionId inserter;
	TransactionId deleter;
} Record;

static inline bool
record_has_result(const Record *record)
{
	return record->state == RECORD_SUCCEEDED || record->state == RECORD_DONE ||
		   record->state == RECORD_FAILED;
}

/*
 * Is the key's outcome final?  Only purge, forget() and release() change a
 * finished record.
 */
static inline bool
record_is_finished(const Record *record)
{
	return record_has_result(record) || record->state == RECORD_CANCELLED ||
		   record->state == RECORD_EXPIRED;
}

/* Is this an effect whose outcome a worker or an operator has yet to report? */
static inline bool
record_is_unsettled(const Record *record)
{
	return record->state == RECORD_QUEUED || record->state == RECORD_PENDING ||
		   record->state == RECORD_RETRYABLE ||
		   record->state == RECORD_UNKNOWN || record->state == RECORD_DEAD;
}

/* Is this the record of an effect outside the database? */
static inline bool
record_is_outside(const Record *record)
{
	return record_is_unsettled(record) || record->state == RECORD_DONE ||
		   record->state == RECORD_FAILED;
}

/*
 * Return a record's state at the time "now".  Nothing is written when a lease
 * lapses, so an effect stored as pending is really unknown after its deadline.
 */
static inline RecordState
record_state_at(RecordState stored, TimestampTz deadline, TimestampTz now)
{
	return stored == RECORD_PENDING && deadline <= now ? RECORD_UNKNOWN
													   : stored;
}

static inline bool
record_id_is_unscoped(const RecordId *id)
{
	return VARSIZE_ANY_EXHDR(id->scope) == 0;
}

extern SysScanDesc record_id_scan(Relation relation, int scope_column,
								  int key_column, const RecordId *id,
								  Snapshot snapshot);
extern Record record_from_tuple(Relation ledger, HeapTuple tuple);
extern bool record_find(const RecordId *id, Snapshot snapshot, Record *record);
extern bool record_probe(const RecordId *id, Record *record);
extern bool record_exists_in_a_scope(Key *key);
extern TimestampTz record_closed_until(const Record *record);
extern bool record_is_newer_than(const Record *record, Snapshot snapshot);
extern int64 record_visit_scope(Datum scope, bool (*visit)(RecordId id));
extern void record_write(Record *record);
extern void record_bury(Record *record, TimestampTz until);
extern void record_delete(Record *record);
extern const char *record_state_name(RecordState state);

#endif /* IDEMKEY_RECORD_H */
