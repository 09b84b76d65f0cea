/*
 * claim_state.h
 *		Per-transaction state: open claims, and permission to write to protected
 *		tables.
 */
#ifndef IDEMKEY_ONCE_CLAIM_STATE_H
#define IDEMKEY_ONCE_CLAIM_STATE_H

#include "nodes/pg_list.h"

#include "key/key.h"

/* The state as of one subtransaction level.  These form a stack. */
typedef struct ClaimState
{
	struct ClaimState *outer; /* the state to restore on rollback */
	int level; /* nesting level of the subtransaction that owns this entry */

	int64 open_claims;	/* claim() calls still awaiting complete() */
	KeyBuffer open_key; /* key of the latest claim; empty once completed */
	bool keyed;			/* is the rest of the transaction under a key? */
	bool unscoped;		/* is it under a key whose scope is empty? */

	/* If that key is a claim's, the key and its Record.schemas; else NULL */
	KeyBuffer unscoped_key;
	const char *schemas;

	/*
	 * OIDs of the tables passed to allow_unkeyed().  Outer entries share the
	 * list, so copy it before changing it.
	 */
	List *allowed;
} ClaimState;

extern void claim_state_init(void);
extern const ClaimState *claim_state(void);
extern ClaimState *claim_state_to_change(void);

#endif /* IDEMKEY_ONCE_CLAIM_STATE_H */
