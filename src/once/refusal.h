/*
 * refusal.h
 *		The reasons why a call can be neither run nor replayed.
 */
#ifndef IDEMKEY_ONCE_REFUSAL_H
#define IDEMKEY_ONCE_REFUSAL_H

#include "once/call.h"

typedef enum Refusal
{
	REFUSAL_NONE,
	REFUSAL_OTHER_OPERATION,
	REFUSAL_OTHER_REQUEST,
	REFUSAL_OTHER_KIND, /* key used for both a write and start() */
	REFUSAL_REENTERED,	/* key is in flight in this transaction */
	REFUSAL_BUSY,		/* key is in flight in another transaction */
	REFUSAL_EXPIRED,	/* only a tombstone is left */
	REFUSAL_CANCELLED,
	REFUSAL_UNSETTLED, /* cancel() of an effect with no outcome yet */
	REFUSAL_NO_SCOPE,
	REFUSAL_IN_A_SCOPE,	 /* cancel() with no scope, of a key that has one */
	REFUSAL_PREFIX,		 /* key lacks a prefix that the policy requires */
	REFUSAL_REVOKED,	 /* key has a revoked prefix */
	REFUSAL_NOT_CLAIMED, /* complete() without an open claim */
} Refusal;

extern const char *refusal_sqlstate(Refusal refusal);
pg_noreturn extern void refuse(Refusal refusal, const Call *call,
							   const Record *record);

#endif /* IDEMKEY_ONCE_REFUSAL_H */
