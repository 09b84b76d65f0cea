/*
 * insert.c
 *		idemkey.insert(): one row, once.
 *
 * The row is written by an ordinary INSERT, so privileges, row security,
 * defaults, triggers and partition routing are the server's own.  Nothing about
 * the table's columns is looked at until the key proves to be new, because a
 * replay has to work after they have changed.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "key/fingerprint.h"
#include "key/json.h"
#include "ledger/operation.h"
#include "write/once.h"
#include "write/run.h"

PG_FUNCTION_INFO_V1(idemkey_insert);

typedef struct Insert
{
	Relation table;
	const char *table_name; /* qualified and quoted */
	Jsonb *request;
	bool whole_row;
	List *result_columns; /* their names, unless whole_row */
} Insert;

/* quote_identifier() would look every name up among the keywords. */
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

static char *
insert_sql(const Insert *insert, const JsonbPair *members, int nmembers)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "INSERT INTO %s", insert->table_name);
	for (int i = 0; i < nmembers; i++)
	{
		appendStringInfoString(&sql, i == 0 ? " (" : ", ");
		append_name(&sql, members[i].key.val.string.val,
					members[i].key.val.string.len);
	}
	for (int i = 0; i < nmembers; i++)
		appendStringInfo(&sql, "%s$%d", i == 0 ? ") VALUES (" : ", ", i + 1);
	appendStringInfoString(&sql, nmembers > 0 ? ")" : " DEFAULT VALUES");

	if (insert->whole_row)
		appendStringInfoString(&sql, " RETURNING *");
	foreach (cell, insert->result_columns)
	{
		appendStringInfoString(
			&sql, foreach_current_index(cell) == 0 ? " RETURNING " : ", ");
		append_name(&sql, lfirst(cell), (int) strlen(lfirst(cell)));
	}
	return sql.data;
}

/* The parser would truncate a long name, and might then find a column. */
static void
check_column(Relation table, const char *name)
{
	if (attnameAttNum(table, name, false) == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", name,
					   RelationGetRelationName(table)));
}

static Statement *
insert_statement(const Insert *insert, const JsonbPair *members, int nmembers)
{
	char *sql = insert_sql(insert, members, nmembers);
	Statement *statement = statement_find(sql);
	ListCell *cell;

	if (statement != NULL)
		return statement;

	run_check_target(insert->table);
	for (int i = 0; i < nmembers; i++)
		check_column(insert->table, json_cstring(&members[i].key));
	foreach (cell, insert->result_columns)
		check_column(insert->table, lfirst(cell));
	return statement_prepare(sql, CURSOR_OPT_GENERIC_PLAN);
}

static Jsonb *
apply_insert(void *arg)
{
	const Insert *insert = arg;
	JsonbPair *members = json_members(&insert->request->root);
	Statement *statement =
		insert_statement(insert, members, (int) JB_ROOT_COUNT(insert->request));
	Outcome outcome = run_statement(statement, members);

	if (outcome.count != 1)
		ereport(
			ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg("keyed insert into \"%s\" did not insert exactly one row",
				   RelationGetRelationName(insert->table)),
			errdetail(
				"A trigger or rule skipped or replaced the row, so there is no result to save."));

	if (outcome.rows == NIL)
		return JsonbValueToJsonb(&(JsonbValue){.type = jbvObject});
	return linitial(outcome.rows);
}

static bool
has_privilege_on_any_column(Oid table, AclMode privilege)
{
	return pg_class_aclcheck(table, GetUserId(), privilege) == ACLCHECK_OK ||
		   pg_attribute_aclcheck_all(table, GetUserId(), privilege,
									 ACLMASK_ANY) == ACLCHECK_OK;
}

/* For a column that is gone, the right to read any other has to do. */
static bool
may_read(Oid table, Jsonb *result)
{
	JsonbPair *members;

	if (result == NULL || !JB_ROOT_IS_OBJECT(result) ||
		pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return true;

	members = json_members(&result->root);
	for (uint32 i = 0; i < JB_ROOT_COUNT(result); i++)
	{
		AttrNumber column = get_attnum(table, json_cstring(&members[i].key));

		if (column == InvalidAttrNumber
				? !has_privilege_on_any_column(table, ACL_SELECT)
				: pg_attribute_aclcheck(table, column, GetUserId(),
										ACL_SELECT) != ACLCHECK_OK)
			return false;
	}
	return true;
}

/* A replay runs no statement, but must not outlast a REVOKE. */
static void
check_replay_privileges(Relation table, Jsonb *result)
{
	if (!has_privilege_on_any_column(RelationGetRelid(table), ACL_INSERT) ||
		!may_read(RelationGetRelid(table), result))
		aclcheck_error(ACLCHECK_NO_PRIV,
					   get_relkind_objtype(table->rd_rel->relkind),
					   RelationGetRelationName(table));
}

/* The lock keeps the table's name, and any cached statement, as they are. */
static Relation
open_target(Oid relid)
{
	Relation table = try_relation_open(relid, RowExclusiveLock);

	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return table;
}

static Jsonb *
request_object(Datum datum)
{
	Jsonb *request = json_within_limits(datum, "request");
	JsonbValue root = json_root(request);

	if (!JB_ROOT_IS_OBJECT(request))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("request must be a JSON object"),
				errdetail("It is a JSON %s.", JsonbTypeName(&root)),
				root.type == jbvString
					? errhint("The client may have encoded it as JSON twice.")
					: 0);
	return request;
}

static List *
column_names(ArrayType *array)
{
	List *names = NIL;
	Datum *elements;
	int count;

	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("result_columns must not contain nulls"));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		names = lappend(names, TextDatumGetCString(elements[i]));
	return names;
}

static Answer
insert_once(Insert *insert, RecordId id, Jsonb *identity)
{
	Jsonb *compared = identity != NULL ? identity : insert->request;
	Call call = {.id = id,
				 .operation = insert->table_name,
				 .tagged = JB_ROOT_IS_OBJECT(compared) ? compared : NULL};
	Effect effect = {.apply = apply_insert, .arg = insert, .shaped_levels = 1};
	Answer answer;

	keyed_check_scope(&id, RelationGetRelid(insert->table));
	call.fingerprint =
		fingerprint_make(FINGERPRINT_REQUEST, compared, call.tagged != NULL);
	answer = once_run(&call, &effect);
	if (answer.replayed)
		check_replay_privileges(insert->table, answer.result);
	return answer;
}

/* insert(target, key, request, scope, identity, result_columns) */
Datum
idemkey_insert(PG_FUNCTION_ARGS)
{
	RecordId id = call_id(fcinfo, 1, 3);
	Insert insert = {.request =
						 request_object(call_required(fcinfo, 2, "request")),
					 .whole_row = PG_ARGISNULL(5)};
	Answer answer;

	if (!insert.whole_row)
		insert.result_columns = column_names(PG_GETARG_ARRAYTYPE_P(5));
	insert.table =
		open_target(DatumGetObjectId(call_required(fcinfo, 0, "target")));
	insert.table_name = operation_of_table(insert.table);

	call_begin_rows(fcinfo);
	answer = insert_once(&insert, id, call_identity(fcinfo, 4));
	call_add_row(fcinfo,
				 (Datum[]){PointerGetDatum(answer.result),
						   BoolGetDatum(answer.replayed)},
				 (bool[]){answer.result == NULL, false});

	relation_close(insert.table, NoLock);
	PG_RETURN_VOID();
}
