/*
 * trust.c
 *		Whose records a caller may see, and whose it may believe.
 *
 * Any login can save any result under any operation's name, by claim() or
 * start().  A caller that believed such a record would skip its own write.  So
 * a record of another role is checked both ways: the caller must be entitled to
 * see it, and its writer must have been able to make the caller's call.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "ledger/policy.h"
#include "once/trust.h"

#define WRITE_PRIVILEGES (ACL_INSERT | ACL_UPDATE | ACL_DELETE)

/* Has the role one of the privileges, on the table or on any of its columns? */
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

static bool
acts_as(Oid role, const char *other)
{
	return has_privs_of_role(role, get_role_oid(other, true));
}

/* Membership is saved with a new record, since its writer may be dropped. */
void
trust_set_writer(Record *record)
{
	record->role = GetUserNameFromId(GetUserId(), false);
	record->shared_with = pstrdup(policy_for(record->operation)->shared_with);
	record->in_shared_role = record->shared_with[0] != '\0' &&
							 acts_as(GetUserId(), record->shared_with);
}

/*
 * The policy's shared_with role if the record's writer was in it, or else
 * InvalidOid.  If the record is older than that policy we go by today's
 * membership, and a login that has been rotated away has the benefit of the
 * doubt.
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
			errdetail("%s", detail));
}

/* The caller needs the privileges of the writer, or of a role that both have.
 */
void
trust_check_reader(const Record *record)
{
	if (!acts_as(GetUserId(), record->role) &&
		!has_privs_of_role(GetUserId(), shared_role_of(record)))
		refuse_record(record, "It was used by another role.");
}

/* Can the role write to any of the application's tables or views? */
static bool
may_write_any_table(Oid role)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_class_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_class table = (Form_pg_class) GETSTRUCT(tuple);

		if ((table->relkind == RELKIND_RELATION ||
			 table->relkind == RELKIND_PARTITIONED_TABLE ||
			 table->relkind == RELKIND_VIEW) &&
			table->relpersistence == RELPERSISTENCE_PERMANENT &&
			role_has_any_privilege(role, table->oid, WRITE_PRIVILEGES) &&
			!OidIsValid(getExtensionOfObject(RelationRelationId, table->oid)))
			break;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tuple != NULL;
}

/*
 * Privileges cannot tell who could do the work behind a claim or an outside
 * effect.  For those we take the policy's word, or else rule out the plain
 * case: the caller writes tables, and inherits from a role that only reads.
 */
static bool
could_have_written(Oid writer, const Record *record, const Call *call)
{
	Oid shared = shared_role_of(record);

	/* A login that has left the shared role had that role's privileges. */
	if (call->is_granted != NULL && !call->is_granted(call->arg, writer) &&
		!(OidIsValid(shared) && call->is_granted(call->arg, shared)))
		return false;
	return call->names_its_work || OidIsValid(shared) || superuser() ||
		   may_write_any_table(writer) || !may_write_any_table(GetUserId());
}

/*
 * Refuse to say that a key was applied, on the word of a role that could not
 * have applied it.  Nothing is known of a dropped role's privileges, but only
 * a superuser or a member of the shared role gets this far with its record.
 */
void
trust_check_writer(const Record *record, const Call *call)
{
	Oid writer = get_role_oid(record->role, true);

	if (writer != GetUserId() && OidIsValid(writer) &&
		record->state != RECORD_CANCELLED &&
		!could_have_written(writer, record, call))
		refuse_record(
			record,
			"It was used by a role that could not have made this call.");
}
