/*
 * frame.h
 *		What this transaction has claimed, and what it may write.
 */
#ifndef IDEMKEY_FRAME_H
#define IDEMKEY_FRAME_H

#include "nodes/pg_list.h"

#include "key/key.h"

typedef struct Frame
{
	struct Frame *outer;
	int level; /* of the subtransaction that last changed it */

	int64 open_claims;
	KeyBuffer open_key; /* the latest claim if it is open, else empty */
	bool keyed;
	bool unscoped; /* it is keyed, by a key with an empty scope */
	List *allowed; /* OIDs given to allow_unkeyed(); never changed in place */
} Frame;

extern void frame_init(void);
extern const Frame *frame_current(void);
extern Frame *frame_to_change(void);

#endif /* IDEMKEY_FRAME_H */
