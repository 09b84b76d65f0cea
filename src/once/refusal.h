/*
 * refusal.h
 *		The reasons to neither run nor replay a call, and their messages.
 */
#ifndef IDEMKEY_ONCE_REFUSAL_H
#define IDEMKEY_ONCE_REFUSAL_H

#include "once/call.h"

typedef enum Refusal
{
	REFUSAL_NONE,
	REFUSAL_OTHER_OPERATION,
	REFUSAL_OTHER_REQUEST,
	REFUSAL_OTHER_KIND,
	REFUSAL_REENTERED,
	REFUSAL_BUSY,
	REFUSAL_EXPIRED,
	REFUSAL_CANCELLED,
	REFUSAL_UNSETTLED,
	REFUSAL_NO_SCOPE,
	REFUSAL_PREFIX,
	REFUSAL_REVOKED,
	REFUSAL_NOT_CLAIMED,
} Refusal;

extern const char *refusal_sqlstate(Refusal refusal);
pg_noreturn extern void refuse(Refusal refusal, const Call *call,
							   const Record *record);

#endif /* IDEMKEY_ONCE_REFUSAL_H */
