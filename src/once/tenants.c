/*
 * tenants.c
 *		Refusing a key with no scope where the database can tell that there are
 *		tenants.
 *
 * Tenants usually share a role, so with no scope one would get another's saved
 * result.  The catalogs show two ways of keeping tenants apart:
 *
 * - Row-level security.  A claim's result can hold any row that the caller has
 *   ever read, even before this library was loaded.  So a call whose request
 *   does not determine its work is refused if the caller could read a filtered
 *   table.  For other calls, keyed.c checks the tables that they use.
 * - A schema for each tenant.  A record with no scope stores the schemas of its
 *   call, and answers no call from another tenant's.  A claim may use no
 *   tenant's schema but those that it has stored.
 *
 * The tests themselves are in tenants.sql, which both editions share.  This
 * file keeps them off the path of a usual call.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ledger/table.h"
#include "once/catalog.h"
#include "once/claim_state.h"
#include "once/tenants.h"

/* The last caller to pass tenants_check_row_security(), and when it did */
static struct
{
	Oid user;
	Oid session_role;
	uint64 generation;
} unfiltered;

/* The schemas that passed tenants_check_claim(), and for which claims */
static struct
{
	List *schemas;
	char *recorded;
	uint64 generation;
} usable;

/*
 * Could the call's result depend on filtered rows that keyed.c would not see it
 * read?  A SECURITY DEFINER function bypasses the filter, whether the call is
 * inside one or calls one.
 */
static bool
may_hide_reads(const Call *call)
{
	return !call->names_its_work || call->is_opaque ||
		   GetUserId() != GetOuterUserId();
}

/*
 * Raise an error if the key has no scope, the call may hide what it reads, and
 * the caller can read a table that row-level security filters.
 */
void
tenants_check_row_security(const Call *call)
{
	const RecordId *id = &call->id;
	uint64 generation = catalog_generation();

	if (!record_id_is_unscoped(id) || !may_hide_reads(call) ||
		(unfiltered.user == GetUserId() &&
		 unfiltered.session_role == GetOuterUserId() &&
		 unfiltered.generation == generation))
		return;

	own_function_call("check_row_security", 2,
					  (const char *[]){GetUserNameFromId(GetUserId(), false),
									   key_to_cstring(id->key)});
	unfiltered.user = GetUserId();
	unfiltered.session_role = GetOuterUserId();
	unfiltered.generation = generation;
}

/* List the schemas of the search_path, without creating the temporary one. */
static List *
search_path_schemas(void)
{
	int count = fetch_search_path_array(NULL, 0);
	Oid *path = palloc(count * sizeof(Oid));
	List *schemas = NIL;

	(void) fetch_search_path_array(path, count);
	for (int i = 0; i < count; i++)
		schemas = lappend_oid(schemas, path[i]);
	return schemas;
}

/* Append an element to the text of an array. */
static void
append_element(StringInfo array, const char *name)
{
	appendStringInfoString(array, array->len > 1 ? ",\"" : "\"");
	for (; *name != '\0'; name++)
	{
		if (*name == '"' || *name == '\\')
			appendStringInfoCharMacro(array, '\\');
		appendStringInfoCharMacro(array, *name);
	}
	appendStringInfoCharMacro(array, '"');
}

/* Return the value of Record.schemas for a record that this call writes. */
const char *
tenants_schemas(const Call *call)
{
	StringInfoData array;
	List *schemas;
	ListCell *cell;

	if (!record_id_is_unscoped(&call->id))
		return "";

	schemas = list_concat_unique_oid(search_path_schemas(), call->schemas);
	initStringInfo(&array);
	appendStringInfoChar(&array, '{');
	foreach (cell, schemas)
	{
		const char *name = lfirst_oid(cell) != PG_CATALOG_NAMESPACE
							   ? get_namespace_name(lfirst_oid(cell))
							   : NULL;

		if (name != NULL)
			append_element(&array, name);
	}
	appendStringInfoChar(&array, '}');
	return array.data;
}

/* Raise an error if the record was written in another tenant's schemas. */
void
tenants_check_schemas(const Record *record, const Call *call)
{
	const char *present =
		record->schemas[0] != '\0' ? tenants_schemas(call) : "";

	if (strcmp(record->schemas, present) != 0)
		own_function_call("check_schemas", 3,
						  (const char *[]){key_to_cstring(record->id.key),
										   record->schemas, present});
}

/* Have tenants_check_claim() judge statements by a claim that has no scope. */
void
tenants_begin_claim(const Record *claim)
{
	ClaimState *state = claim_state_to_change();

	key_print(claim->id.key, state->unscoped_key);
	state->schemas = MemoryContextStrdup(TopTransactionContext, claim->schemas);
}

/* Empty the list of usable schemas, unless it holds for this claim. */
static void
refresh_usable(const char *recorded)
{
	char *old = usable.recorded;

	if (old != NULL && strcmp(old, recorded) == 0 &&
		usable.generation == catalog_generation())
		return;
	usable.recorded = MemoryContextStrdup(TopMemoryContext, recorded);
	usable.generation = catalog_generation();
	list_free(usable.schemas);
	usable.schemas = NIL;
	if (old != NULL)
		pfree(old);
}

/*
 * Raise an error if the latest claim has no scope, and "table" is in a tenant's
 * schema that the claim has not recorded.
 */
void
tenants_check_claim(Oid table)
{
	const ClaimState *claim = claim_state();
	MemoryContext caller;
	Oid schema;

	/* The check's own queries read only catalogs, so they end here. */
	if (claim->schemas == NULL || table < FirstNormalObjectId)
		return;
	schema = get_rel_namespace(table);
	refresh_usable(claim->schemas);
	if (list_member_oid(usable.schemas, schema))
		return;

	own_function_call("check_claim_schema", 3,
					  (const char *[]){claim->unscoped_key, claim->schemas,
									   get_namespace_name(schema)});
	caller = MemoryContextSwitchTo(TopMemoryContext);
	usable.schemas = lappend_oid(usable.schemas, schema);
	MemoryContextSwitchTo(caller);
}
