/*
 * refusal.c
 *		The errors for a call that can be neither run nor replayed.
 *
 * Messages reach logs and API clients, so they name keys, operations and
 * fields, but never a value from a request or a result.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "errors.h"
#include "key/fingerprint.h"
#include "ledger/policy.h"
#include "once/refusal.h"

static const struct
{
	int sqlstate;
	const char *fact; /* the rest of the message, after the key */
	const char *hint;
} refusals[] = {
	[REFUSAL_OTHER_OPERATION] =
		{ERRCODE_IDEMKEY_MISMATCH, "was already used for another operation",
		 "Use a new key for each operation, or idemkey.derive() for each step of a request."},
	[REFUSAL_OTHER_REQUEST] =
		{ERRCODE_IDEMKEY_MISMATCH, "was already used for another request",
		 "A retry must repeat its request.  A new request needs a new key."},
	[REFUSAL_OTHER_KIND] =
		{ERRCODE_IDEMKEY_MISMATCH,
		 "was already used for another kind of effect",
		 "A key is for a write or for idemkey.start(), not both.  idemkey.derive() gives a second one."},
	[REFUSAL_REENTERED] =
		{ERRCODE_IDEMKEY_IN_FLIGHT, "is in flight in this transaction",
		 "Use idemkey.derive() to key a write that is part of another."},
	[REFUSAL_BUSY] = {ERRCODE_IDEMKEY_IN_FLIGHT,
					  "is in flight in another transaction",
					  "Retry with the same key in a moment."},
	[REFUSAL_EXPIRED] =
		{ERRCODE_IDEMKEY_EXPIRED, "was used, and its result is no longer kept",
		 "Look its effect up in the application's own tables.  A new key would apply it again."},
	[REFUSAL_NO_SCOPE] =
		{ERRCODE_IDEMKEY_POLICY, "needs a scope",
		 "Pass the authenticated tenant or user as \"scope\", or set idemkey.scope."},
	[REFUSAL_IN_A_SCOPE] = {ERRCODE_IDEMKEY_POLICY, "was used under a scope",
							"Pass the same scope as the write did."},
	[REFUSAL_PREFIX] = {ERRCODE_IDEMKEY_POLICY,
						"does not start with an allowed prefix",
						"idemkey.generate() takes a prefix."},
	[REFUSAL_REVOKED] =
		{ERRCODE_IDEMKEY_POLICY, "has a prefix that is revoked",
		 "idemkey.status() still tells whether it was applied."},
	[REFUSAL_NOT_CLAIMED] =
		{ERRCODE_IDEMKEY_CLAIM, "has no open claim in this transaction",
		 "Complete a claim once, in its own transaction and scope, and only if it was not replayed."},
	[REFUSAL_CANCELLED] =
		{ERRCODE_IDEMKEY_CANCELLED, "was cancelled",
		 "Its request was never applied.  To try again, use a new key."},
	[REFUSAL_UNSETTLED] =
		{ERRCODE_IDEMKEY_TRANSITION,
		 "is of an outside effect that is not settled",
		 "Its worker or idemkey.resolve() has to say whether it happened."},
};

static char *
quoted_list(const List *names)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, names)
		appendStringInfo(&list, "%s\"%s\"", list.len > 0 ? ", " : "",
						 (char *) lfirst(cell));
	return list.data;
}

/*
 * Add an error detail that names the members of the call's request that differ
 * from the recorded request, if the fingerprints can tell.
 */
static int
errdetail_new_members(const Call *call, const Record *record)
{
	List *names =
		call->request != NULL && JB_ROOT_IS_OBJECT(call->request)
			? fingerprint_new_members(record->fingerprint, call->request)
			: NIL;

	if (names == NIL)
		return 0;
	return errdetail("Fields that differ: %s.", quoted_list(names));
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
		case REFUSAL_NO_SCOPE:
			return errdetail("The policy of %s requires one.", call->operation);
		case REFUSAL_PREFIX:
			return errdetail(
				"The policy of %s allows %s.", call->operation,
				quoted_list(policy_for(call->operation)->key_prefixes));
		default:
			return 0;
	}
}

const char *
refusal_sqlstate(Refusal refusal)
{
	return unpack_sql_state(refusals[refusal].sqlstate);
}

/*
 * Raise the error for a refusal.  "record" is read only for
 * REFUSAL_OTHER_OPERATION and REFUSAL_OTHER_REQUEST, and may otherwise be NULL.
 */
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
