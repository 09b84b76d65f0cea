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
 *   call, and answers no call from another tenant's.
 *
 * The tests themselves are in tenants.sql, which both editions share.  This
 * file keeps them off the path of a usual call.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ledger/table.h"
#include "once/tenants.h"

/* Counts the changes that could bring a role under row-level security */
static uint64 catalog_changes;

/* The last caller to pass tenants_check_row_security(), and when it did */
static struct
{
	Oid user;
	Oid session_role;
	uint64 catalog_changes;
} unfiltered;

static void
count_table_change(Datum arg, Oid table)
{
	catalog_changes++;
}

static void
count_row_change(Datum arg, int cache, uint32 hash)
{
	catalog_changes++;
}

void
tenants_init(void)
{
	CacheRegisterRelcacheCallback(count_table_change, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHOID, count_row_change, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, count_row_change, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, count_row_change, (Datum) 0);
}

/*
 * Raise an error if the key has no scope, and the caller can read a table that
 * row-level security filters.
 */
void
tenants_check_row_security(const RecordId *id)
{
	uint64 changes = catalog_changes;

	if (!record_id_is_unscoped(id) ||
		(unfiltered.user == GetUserId() &&
		 unfiltered.session_role == GetOuterUserId() &&
		 unfiltered.catalog_changes == changes))
		return;

	own_function_call("check_row_security", 2,
					  (const char *[]){GetUserNameFromId(GetUserId(), false),
									   key_to_cstring(id->key)});
	unfiltered.user = GetUserId();
	unfiltered.session_role = GetOuterUserId();
	unfiltered.catalog_changes = changes;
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

/* Call an SQL function if the call's schemas are not those of the record. */
static void
check_if_different(const char *function, const Record *record, const Call *call)
{
	const char *present =
		record->schemas[0] != '\0' ? tenants_schemas(call) : "";

	if (strcmp(record->schemas, present) != 0)
		own_function_call(function, 3,
						  (const char *[]){key_to_cstring(record->id.key),
										   record->schemas, present});
}

/* Raise an error if the record was written in another tenant's schemas. */
void
tenants_check_schemas(const Record *record, const Call *call)
{
	check_if_different("check_schemas", record, call);
}

/* Raise an error if a claim has moved into a tenant's schema since it began. */
void
tenants_check_claim(const Record *claim, const Call *call)
{
	check_if_different("check_claim_schemas", claim, call);
}
