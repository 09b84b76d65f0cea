/*
 * insert.c
 *		idemkey.insert(): insert one row under a key.
 *
 * The row is written by an ordinary INSERT, so privileges, row-level security,
 * defaults, triggers and partition routing all work as usual.  We do not check
 * the request against the table's columns until the key proves to be new,
 * because a replay has to work after the columns have changed.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "argument.h"
#include "key/json.h"
#include "ledger/names.h"
#include "ledger/operation.h"
#include "once/trust.h"
#include "write/executor/run.h"
#include "write/insert.h"

PG_FUNCTION_INFO_V1(idemkey_insert);

/*
 * Append an identifier, always quoted.  This is faster than quote_identifier(),
 * which looks each name up in the keyword list.
 */
static void
append_name(StringInfo sql, const char *name, int length)
{
	appendStringInfoCharMacro(sql, '"');
	for (int i = 0; i < length; i++)
	{
		if (name[i] == '"')
			appendStringInfoCharMacro(sql, '"');
		appendStringInfoCharMacro(sql, name[i]);
	}
	appendStringInfoCharMacro(sql, '"');
}

/*
 * Set insert->sql to the INSERT for a request, with one parameter for each
 *member:
 *
 *	INSERT INTO public.t ("a", "b") VALUES ($1, $2) RETURNING *
 */
static void
build_sql(Insert *insert, const JsonbPair *members, int nmembers)
{
	StringInfo sql = &insert->sql;
	ListCell *cell;

	resetStringInfo(sql);
	appendStringInfoString(sql, "INSERT INTO ");
	appendStringInfoString(sql, insert->table_name);
	for (int i = 0; i < nmembers; i++)
	{
		appendStringInfoString(sql, i == 0 ? " (" : ", ");
		append_name(sql, members[i].key.val.string.val,
					members[i].key.val.string.len);
	}
	for (int i = 0; i < nmembers; i++)
	{
		char number[MAXINT8LEN];

		appendStringInfoString(sql, i == 0 ? ") VALUES ($" : ", $");
		appendBinaryStringInfo(sql, number, pg_ltoa(i + 1, number));
	}
	appendStringInfoString(sql, nmembers > 0 ? ")" : " DEFAULT VALUES");

	if (insert->whole_row)
		appendStringInfoString(sql, " RETURNING *");
	foreach (cell, insert->result_columns)
	{
		appendStringInfoString(
			sql, foreach_current_index(cell) == 0 ? " RETURNING " : ", ");
		append_name(sql, lfirst(cell), (int) strlen(lfirst(cell)));
	}
}

/*
 * Raise an error unless the table has a column of exactly this name.  We cannot
 * leave that to the parser, which truncates a long name and might then match
 * the wrong column.
 */
static void
check_column(Relation table, const char *name)
{
	if (attnameAttNum(table, name, false) == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", name,
					   RelationGetRelationName(table)));
}

/* Return the prepared INSERT for these columns, from the cache if possible. */
static Statement *
insert_statement(Insert *insert, const JsonbPair *members, int nmembers)
{
	Statement *statement;

	if (insert->sql_request == NULL ||
		!json_same_names(&insert->sql_request->root, &insert->request->root))
		build_sql(insert, members, nmembers);
	insert->sql_request = insert->request;

	statement = statement_find(insert->sql.data, NIL);
	if (statement != NULL)
		return statement;

	run_check_target(insert->table);
	for (int i = 0; i < nmembers; i++)
		check_column(insert->table, json_cstring(&members[i].key));
	foreach_ptr (char, name, insert->result_columns)
		check_column(insert->table, name);
	return statement_prepare(insert->sql.data, NIL, CURSOR_OPT_GENERIC_PLAN);
}

/*
 * KeyedWrite callback: insert the row, and return its result columns as a JSON
 * object.  The object is empty if the caller asked for no columns.
 */
static Jsonb *
apply_insert(void *arg)
{
	Insert *insert = arg;
	JsonbPair *members = json_members(&insert->request->root);
	Statement *statement =
		insert_statement(insert, members, (int) JB_ROOT_COUNT(insert->request));
	RunResult outcome = run_statement(statement, members, insert->series);

	if (outcome.count != 1)
		ereport(
			ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg("keyed insert into \"%s\" did not insert exactly one row",
				   RelationGetRelationName(insert->table)),
			errdetail(
				"A trigger or rule skipped or replaced the row, so there is no result to save."));

	if (outcome.rows.count == 0)
		return JsonbValueToJsonb(&(JsonbValue){.type = jbvObject});
	return json_list_at(&outcome.rows, 0);
}

/*
 * Does the role have "privilege" on every column named by a member of "object"?
 * For a column that no longer exists, we accept the privilege on any other
 * column.  Returns true if "object" is NULL or is not a JSON object.
 */
static bool
has_privilege_on_members(Oid role, Oid table, AclMode privilege, Jsonb *object)
{
	JsonbPair *members;

	if (object == NULL || !JB_ROOT_IS_OBJECT(object) ||
		pg_class_aclcheck(table, role, privilege) == ACLCHECK_OK)
		return true;

	members = json_members(&object->root);
	for (uint32 i = 0; i < JB_ROOT_COUNT(object); i++)
	{
		AttrNumber column = get_attnum(table, json_cstring(&members[i].key));

		if (column == InvalidAttrNumber
				? !role_has_any_privilege(role, table, privilege)
				: pg_attribute_aclcheck(table, column, role, privilege) !=
					  ACLCHECK_OK)
			return false;
	}
	return true;
}

/* Call.is_granted callback: may the role insert the request's columns? */
static bool
insert_is_granted(void *arg, Oid role)
{
	const Insert *insert = arg;
	Oid table = RelationGetRelid(insert->table);

	return role_has_any_privilege(role, table, ACL_INSERT) &&
		   has_privilege_on_members(role, table, ACL_INSERT, insert->request);
}

/*
 * Check that the current user may insert the request's columns and read the
 * result's.  A replay runs no statement, so without this check it would keep
 * working after a REVOKE.
 */
static void
check_replay_privileges(Insert *insert, Jsonb *result)
{
	Relation table = insert->table;

	if (!insert_is_granted(insert, GetUserId()) ||
		!has_privilege_on_members(GetUserId(), RelationGetRelid(table),
								  ACL_SELECT, result))
		aclcheck_error(ACLCHECK_NO_PRIV,
					   get_relkind_objtype(table->rd_rel->relkind),
					   RelationGetRelationName(table));
}

/*
 * Open and lock the table given as the SQL function's first argument.  The
 * caller must close it.  While we hold the lock the table cannot be renamed or
 * altered, so its name and any cached INSERT for it stay valid.
 */
Insert
insert_open(FunctionCallInfo fcinfo)
{
	Oid relid = DatumGetObjectId(argument_required(fcinfo, 0, "target"));
	Relation table = try_relation_open(relid, RowExclusiveLock);
	Insert insert;

	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	insert = (Insert){table, operation_of_table(relid), .whole_row = true};
	initStringInfo(&insert.sql);
	return insert;
}

/* Check that a request is a JSON object within the limits, and return it. */
Jsonb *
insert_request(Datum datum)
{
	Jsonb *request = json_within_limits(datum, "request");
	JsonbValue root = json_root(request);

	if (!JB_ROOT_IS_OBJECT(request))
		json_wrong_type("request", "object", &root);
	return request;
}

/*
 * Insert insert->request under the key "id", or replay the key's saved result.
 * If "identity" is not NULL, it is fingerprinted in place of the request.  If
 * "refusal" is not NULL, a refused call is reported there instead of raising an
 * error.
 */
Answer
insert_once(Insert *insert, RecordId id, Jsonb *identity, Refusal *refusal)
{
	Call call = {.id = id,
				 .operation = insert->table_name,
				 .is_granted = insert_is_granted,
				 .arg = insert,
				 .names_its_work = true,
				 .is_opaque = identity != NULL};
	KeyedWrite write = {
		.apply = apply_insert, .arg = insert, .shaped_levels = 1};
	Answer answer;

	if (insert->table->rd_rel->relrowsecurity)
		keyed_check_scope(&id, RelationGetRelid(insert->table), ACL_INSERT);
	if (record_id_is_unscoped(&id))
		call.schemas = list_make1_oid(RelationGetNamespace(insert->table));
	call_set_request(&call, identity != NULL ? identity : insert->request);
	answer = once_run(&call, &write, refusal);
	if (answer.replayed)
		check_replay_privileges(insert, answer.result);
	return answer;
}

/* insert(target, key, request, scope, identity, result_columns) */
Datum
idemkey_insert(PG_FUNCTION_ARGS)
{
	RecordId id = call_id(fcinfo, 1, 3);
	Jsonb *request = insert_request(argument_required(fcinfo, 2, "request"));
	Insert insert = insert_open(fcinfo);
	Answer answer;

	insert.request = request;
	insert.whole_row = PG_ARGISNULL(5);
	if (!insert.whole_row)
		insert.result_columns =
			names_of_array(PG_GETARG_DATUM(5), "result_columns");

	answer = insert_once(&insert, id, call_identity(fcinfo, 4), NULL);
	relation_close(insert.table, NoLock);
	return call_answer(fcinfo, answer);
}
