/*
 * refusal.c
 *		The reasons to neither run nor replay a call, and their messages.
 *
 * Messages reach logs and API clients, so they name keys, operations and
 * fields, but never a value from a request or a result.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "errors.h"
#include "key/fingerprint.h"
#include "write/refusal.h"

static const struct
{
	int sqlstate;
	const char *fact; /* follows the key */
	const char *hint;
} refusals[] = {
	[REFUSAL_OTHER_OPERATION] =
		{ERRCODE_IDEMKEY_MISMATCH, "was already used for another operation",
		 "Use a new key for each operation, or idemkey.derive() for each step of a request."},
	[REFUSAL_OTHER_REQUEST] =
		{ERRCODE_IDEMKEY_MISMATCH, "was already used for another request",
		 "A retry must repeat its request.  A new request needs a new key."},
	[REFUSAL_REENTERED] =
		{ERRCODE_IDEMKEY_IN_FLIGHT, "is in flight in this transaction",
		 "Use idemkey.derive() to key a write that is part of another."},
	[REFUSAL_CANCELLED] =
		{ERRCODE_IDEMKEY_CANCELLED, "was cancelled",
		 "Its request was never applied.  To try again, use a new key."},
};

static int
errdetail_new_members(const Call *call, const Record *record)
{
	StringInfoData list;
	ListCell *cell;
	List *names;

	if (call->tagged == NULL)
		return 0;
	names = fingerprint_new_members(record->fingerprint, call->tagged);
	if (names == NIL)
		return 0;

	initStringInfo(&list);
	foreach (cell, names)
		appendStringInfo(&list, "%s\"%s\"", list.len > 0 ? ", " : "",
						 (char *) lfirst(cell));
	return errdetail("Fields that differ: %s.", list.data);
}

static int
errdetail_refusal(Refusal refusal, const Call *call, const Record *record)
{
	switch (refusal)
	{
		case REFUSAL_OTHER_OPERATION:
			return errdetail("It was used for %s, and this is %s.",
							 record->operation, call->operation);
		case REFUSAL_OTHER_REQUEST:
			return errdetail_new_members(call, record);
		default:
			return 0;
	}
}

/* "record" is needed only for a refusal that a record caused. */
void
refuse(Refusal refusal, const Call *call, const Record *record)
{
	Assert(refusal != REFUSAL_NONE);
	ereport(ERROR, errcode(refusals[refusal].sqlstate),
			errmsg("idempotency key \"%s\" %s", key_to_cstring(call->id.key),
				   refusals[refusal].fact),
			errdetail_refusal(refusal, call, record),
			errhint("%s", refusals[refusal].hint));
}
