/*
 * trust.c
 *		Deciding whether a caller may see, and rely on, another role's record.
 *
 * Any role can save any result under any operation's name, by calling claim()
 * or start().  A caller that relied on such a forged record would skip its own
 * write.  So another role's record is checked in both directions: the caller
 * must be entitled to see the record, and must have a reason to believe the
 * role that wrote it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "compat.h"
#include "ledger/policy.h"
#include "once/trust.h"

/*
 * Does the role have at least one of "privileges", either on the table or on
 * any of its columns?
 */
bool
role_has_any_privilege(Oid role, Oid table, AclMode privileges)
{
	AclMode on_columns = privileges & ACL_ALL_RIGHTS_COLUMN;
	bool dropped = false;

	return pg_class_aclcheck_ext(table, role, privileges, &dropped) ==
			   ACLCHECK_OK ||
		   (on_columns != 0 &&
			pg_attribute_aclcheck_all(table, role, on_columns, ACLMASK_ANY) ==
				ACLCHECK_OK);
}

/*
 * Does "role" have the privileges of the role named "other"?  If no role has
 * that name, only a superuser does.
 */
static bool
acts_as(Oid role, const char *other)
{
	return has_privs_of_role(role, get_role_oid(other, true));
}

/*
 * Fill in who is writing a new record: the current user, and whether that user
 * is a member of the policy's shared_with role.  Membership is stored because
 * the user may have been dropped by the time of a retry.
 */
void
trust_set_writer(Record *record)
{
	record->role = GetUserNameFromId(GetUserId(), false);
	record->shared_with = pstrdup(policy_for(record->operation)->shared_with);
	record->in_shared_role = record->shared_with[0] != '\0' &&
							 acts_as(GetUserId(), record->shared_with);
}

/*
 * Return the policy's shared_with role if the record's writer was a member of
 * it, or else InvalidOid.
 *
 * The record stores the answer, unless the policy has changed since it was
 * written.  In that case we go by the writer's membership today.  If the writer
 * has been dropped too, as when logins are rotated, we assume that it was a
 * member, unless the record says it was outside the earlier shared role.
 */
static Oid
shared_role_of(const Record *record)
{
	const char *name = policy_for(record->operation)->shared_with;
	Oid shared = get_role_oid(name, true);
	Oid writer = get_role_oid(record->role, true);
	bool was_member;

	if (strcmp(record->shared_with, name) == 0)
		was_member = record->in_shared_role;
	else if (OidIsValid(writer))
		was_member = has_privs_of_role(writer, shared);
	else
		was_member = record->shared_with[0] == '\0' || record->in_shared_role;
	return was_member ? shared : InvalidOid;
}

pg_noreturn static void
refuse_record(const Record *record, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for idempotency key \"%s\"",
				   key_to_cstring(record->id.key)),
			errdetail("%s", detail),
			errhint("Roles share records only under the policy shared_with."));
}

/*
 * May the current user see the record?  The user needs the privileges of the
 * record's writer, or of the policy's shared_with role if the writer was a
 * member of that role.
 */
static bool
may_read(const Record *record)
{
	return acts_as(GetUserId(), record->role) ||
		   has_privs_of_role(GetUserId(), shared_role_of(record));
}

/* Raise an error unless the current user may see the record. */
void
trust_check_reader(const Record *record)
{
	if (!may_read(record))
		refuse_record(record, "It was used by another role.");
}

/*
 * May the call rely on the record?  A forged record would be reported as
 * "already applied", or a forged cancellation as "withdrawn".
 *
 * If the call determines what is written, we believe a writer that has the
 * privileges for it.  No privilege shows who could do the work behind a claim
 * or an outside effect, or who may cancel a key.  For those we believe only the
 * caller's own role, and the members of the policy's shared_with role.
 */
static bool
may_believe(const Record *record, const Call *call)
{
	Oid writer = get_role_oid(record->role, true);
	Oid shared;

	/* An open claim is this transaction's own. */
	if (writer == GetUserId() || record->state == RECORD_CLAIMED)
		return true;

	/*
	 * A writer that has since left the shared role, or been dropped, had that
	 * role's privileges when it wrote the record.
	 */
	shared = shared_role_of(record);
	if (OidIsValid(shared))
		return call->is_granted == NULL || !OidIsValid(writer) ||
			   call->is_granted(call->arg, writer) ||
			   call->is_granted(call->arg, shared);
	return call->names_its_work && record->state != RECORD_CANCELLED &&
		   OidIsValid(writer) && call->is_granted(call->arg, writer);
}

/* Raise an error unless the call may rely on the record. */
void
trust_check_writer(const Record *record, const Call *call)
{
	if (!may_believe(record, call))
		refuse_record(
			record,
			"It was used by another role, which could have made up its result.");
}

/* Would both trust_check_reader() and trust_check_writer() pass? */
bool
trust_allows(const Record *record, const Call *call)
{
	return may_read(record) && may_believe(record, call);
}
