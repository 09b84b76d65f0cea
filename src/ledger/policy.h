/*
 * policy.h
 *		The settings of each operation, and the revoked families of keys.
 */
#ifndef IDEMKEY_POLICY_H
#define IDEMKEY_POLICY_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "key/key.h"

#define DEFAULT_OPERATION "*"

typedef struct Policy
{
	const char *operation;
	Interval retention;
	Interval tombstone;
	List *key_prefixes; /* C strings; NIL allows any key */
	bool require_scope;
	const char *shared_with; /* empty for none */
	bool refuses_busy;
	Interval lease;
	int max_attempts;
	bool retries_lapsed;
} Policy;

/* The result is good only until the next call of any of these. */
extern const Policy *policy_for(const char *operation);
extern bool policy_admits_key(const char *operation, const Key *key);
extern bool policy_revokes_key(const Key *key);
extern const char *policy_namespace(void);

extern TimestampTz time_after(TimestampTz start, const Interval *span);

#endif /* IDEMKEY_POLICY_H */
