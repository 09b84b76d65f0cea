/*
 * guard.c
 *		Refusing writes that have no key.
 *
 * A guard is an AFTER ROW trigger, since no other kind sees a write made
 * directly to a partition. guard.sql creates it.  Its WHEN clause is evaluated
 * as each row is written.  So a keyed write queues no trigger event, and a
 * claim() made later in the statement cannot cover an earlier write.  The
 * trigger's arguments hold the whole configuration, so a guard is dumped,
 * restored and dropped with its table.
 *
 * A row trigger does not fire for the rows of inheritance children, which an
 * UPDATE or DELETE of the table also changes.  Two statement triggers find
 * those rows in their transition tables, and apply the row trigger's
 * configuration.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "argument.h"
#include "errors.h"
#include "guard/foreign_key.h"
#include "ledger/names.h"
#include "ledger/operation.h"
#include "ledger/stats.h"
#include "once/claim_state.h"
#include "once/keyed.h"

PG_FUNCTION_INFO_V1(idemkey_unkeyed);
PG_FUNCTION_INFO_V1(idemkey_guard);
PG_FUNCTION_INFO_V1(idemkey_guard_children);
PG_FUNCTION_INFO_V1(idemkey_allow_unkeyed);

enum
{
	ARGUMENT_MODE,
	ARGUMENT_EXEMPT_ROLES,
	ARGUMENTS
};

/*
 * The guard's WHEN clause: is this write unkeyed?  A foreign key's action is
 * not, since it is part of the write that caused it.
 */
Datum
idemkey_unkeyed(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(!keyed_now() && !foreign_key_action_is_running(fcinfo));
}

/*
 * List a trigger's table, and then the partitioned tables from which the
 * trigger was cloned.  The last one is the table that protect() was called on.
 */
static List *
tables_of(Oid trigger)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *tables = NIL;

	while (OidIsValid(trigger))
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple tuple;

		ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(trigger));
		scan =
			systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
		tuple = systable_getnext(scan);
		if (tuple == NULL)
			elog(ERROR, "could not find trigger %u", trigger);
		tables =
			lappend_oid(tables, ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid);
		trigger = ((Form_pg_trigger) GETSTRUCT(tuple))->tgparentid;
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return tables;
}

/*
 * Is the current user a member of a role in exempt_roles?  Being a superuser
 * does not count as membership.
 */
static bool
is_exempt(char *array)
{
	List *roles = names_of_array(
		OidInputFunctionCall(F_ARRAY_IN, array, TEXTOID, -1), "exempt_roles");
	ListCell *cell;

	foreach (cell, roles)
		if (is_member_of_role_nosuper(GetUserId(),
									  get_role_oid(lfirst(cell), true)))
			return true;
	return false;
}

/* Has this transaction called allow_unkeyed() for any of the tables? */
static bool
is_allowed(const List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
		if (list_member_oid(claim_state()->allowed, lfirst_oid(cell)))
			return true;
	return false;
}

static void
report_unkeyed(const TriggerData *event, const Trigger *guard,
			   const char *operation)
{
	const char *command =
		TRIGGER_FIRED_BY_INSERT(event->tg_event)   ? "insert into"
		: TRIGGER_FIRED_BY_UPDATE(event->tg_event) ? "update of"
												   : "delete from";
	bool warns = strcmp(guard->tgargs[ARGUMENT_MODE], "warn") == 0;

	stats_count(operation, COUNT_UNKEYED_WRITES);
	ereport(
		warns ? WARNING : ERROR, errcode(ERRCODE_IDEMKEY_UNKEYED),
		errmsg("%s protected table %s has no idempotency key", command,
			   operation),
		errhint(
			"Write through idemkey.insert() or idemkey.execute(), or after an idemkey.claim() that was not replayed."),
		errtable(event->tg_relation));
}

/* Report an unkeyed write, unless it is allowed or the role is exempt. */
static void
judge_unkeyed(const TriggerData *event, const Trigger *guard)
{
	List *tables = tables_of(guard->tgoid);

	if (!is_allowed(tables) && !is_exempt(guard->tgargs[ARGUMENT_EXEMPT_ROLES]))
		report_unkeyed(event, guard, operation_of_table(llast_oid(tables)));
}

pg_noreturn static void
refuse_misuse(const char *function)
{
	ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("idemkey.%s() must be installed by idemkey.protect()",
				   function));
}

/*
 * The row trigger.  We set fn_extra after the first row, so that a statement is
 * reported only once for each table that it writes.
 */
Datum
idemkey_guard(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(event->tg_event) ||
		event->tg_trigger->tgnargs != ARGUMENTS)
		refuse_misuse("guard");

	if (fcinfo->flinfo->fn_extra == NULL)
		judge_unkeyed(event, event->tg_trigger);
	fcinfo->flinfo->fn_extra = fcinfo->flinfo;
	return PointerGetDatum(NULL);
}

/*
 * Return the table's guard if it is enabled for the event's command, else NULL.
 */
static const Trigger *
guard_in_force(const TriggerData *event)
{
	const TriggerDesc *triggers = event->tg_relation->trigdesc;
	int command = TRIGGER_FIRED_BY_UPDATE(event->tg_event)
					  ? TRIGGER_TYPE_UPDATE
					  : TRIGGER_TYPE_DELETE;

	for (int i = 0; i < triggers->numtriggers; i++)
	{
		const Trigger *guard = &triggers->triggers[i];

		if (strcmp(guard->tgname, "idemkey_guard") == 0 &&
			guard->tgnargs == ARGUMENTS && (guard->tgtype & command) != 0 &&
			(guard->tgenabled == TRIGGER_FIRES_ON_ORIGIN ||
			 guard->tgenabled == TRIGGER_FIRES_ALWAYS) &&
			strcmp(guard->tgargs[ARGUMENT_MODE], "off") != 0)
			return guard;
	}
	return NULL;
}

/* The statement triggers, which cover the rows of inheritance children */
Datum
idemkey_guard_children(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	const Trigger *guard;

	if (!CALLED_AS_TRIGGER(fcinfo) || event->tg_oldtable == NULL)
		refuse_misuse("guard_children");

	guard = guard_in_force(event);
	if (guard != NULL && tuplestore_tuple_count(event->tg_oldtable) > 0 &&
		find_inheritance_children(RelationGetRelid(event->tg_relation),
								  NoLock) != NIL)
		judge_unkeyed(event, guard);
	return PointerGetDatum(NULL);
}

/*
 * allow_unkeyed(target): let a table's owner write without a key for the rest
 * of the transaction.  We copy the list, because a savepoint may hold the old
 * one.
 */
Datum
idemkey_allow_unkeyed(PG_FUNCTION_ARGS)
{
	Oid table = DatumGetObjectId(argument_required(fcinfo, 0, "target"));
	ClaimState *state = claim_state_to_change();
	MemoryContext caller;

	if (!object_ownercheck(RelationRelationId, table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (!list_member_oid(state->allowed, table))
		state->allowed = lappend_oid(list_copy(state->allowed), table);
	MemoryContextSwitchTo(caller);
	PG_RETURN_VOID();
}
