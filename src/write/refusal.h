/*
 * refusal.h
 *		The reasons to neither run nor replay a call, and their messages.
 */
#ifndef IDEMKEY_REFUSAL_H
#define IDEMKEY_REFUSAL_H

#include "write/call.h"

typedef enum Refusal
{
	REFUSAL_NONE,
	REFUSAL_OTHER_OPERATION,
	REFUSAL_OTHER_REQUEST,
	REFUSAL_REENTERED,
	REFUSAL_CANCELLED,
} Refusal;

pg_noreturn extern void refuse(Refusal refusal, const Call *call,
							   const Record *record);

#endif /* IDEMKEY_REFUSAL_H */
