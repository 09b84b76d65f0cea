/*
 * policy.h
 *		Looking up each operation's settings, and the revoked key prefixes.
 */
#ifndef IDEMKEY_POLICY_H
#define IDEMKEY_POLICY_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "key/key.h"

/* The operation whose policy all other operations inherit from */
#define DEFAULT_OPERATION "*"

/* The settings in force for an operation, including inherited ones */
typedef struct Policy
{
	const char *operation;
	Interval retention; /* how long a result is kept */
	Interval tombstone; /* how long the key stays blocked after that */
	List *key_prefixes; /* C strings; NIL allows any key */
	List *prefix_set;	/* the same, from prefixes_prepare() */
	bool require_scope;
	const char *shared_with; /* role whose members share records, or "" */
	bool refuses_busy;		 /* on_busy = 'error' */
	Interval lease;			 /* default lease of an effect's attempt */
	int max_attempts;
	Interval retry_for;	 /* how long after the first attempt others may begin */
	bool retries_lapsed; /* on_lapse = 'retry' */
} Policy;

/*
 * Each of these five functions may reload the cache, so a pointer that one
 * returns is valid only until the next call of any of them.
 */
extern const Policy *policy_for(const char *operation);
extern Interval policy_closed_for(const char *operation);
extern bool policy_admits_key(const char *operation, const Key *key);
extern bool policy_revokes_key(const Key *key);
extern const char *policy_namespace(void);

extern TimestampTz time_after(TimestampTz start, const Interval *span);
extern TimestampTz time_before(TimestampTz end, const Interval *span);

#endif /* IDEMKEY_POLICY_H */
