/*
 * claim_state.h
 *		What this transaction has claimed, and what it may write.
 */
#ifndef IDEMKEY_ONCE_CLAIM_STATE_H
#define IDEMKEY_ONCE_CLAIM_STATE_H

#include "nodes/pg_list.h"

#include "key/key.h"

typedef struct ClaimState
{
	struct ClaimState *outer;
	int level; /* of the subtransaction that last changed it */

	int64 open_claims;
	KeyBuffer open_key; /* the latest claim if it is open, else empty */
	bool keyed;
	bool unscoped; /* it is keyed, by a key with an empty scope */
	List *allowed; /* OIDs given to allow_unkeyed(); never changed in place */
} ClaimState;

extern void claim_state_init(void);
extern const ClaimState *claim_state(void);
extern ClaimState *claim_state_to_change(void);

#endif /* IDEMKEY_ONCE_CLAIM_STATE_H */
