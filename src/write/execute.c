/*
 * execute.c
 *		idemkey.execute(): run one SQL statement under a key.
 *
 * The request consists of the statement's text, its arguments, and the objects
 * that its names resolve to (see executor/reference.c).
 *
 * We analyse the statement before taking the key lock, for two reasons: we then
 * hold no other lock while waiting for the statement's tables, and a replay can
 * check the statement's privileges.  A statement that fails analysis because
 * the schema has changed can still be replayed.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "argument.h"
#include "key/fingerprint.h"
#include "key/json.h"
#include "key/json_writer.h"
#include "once/once.h"
#include "once/trust.h"
#include "write/executor/access.h"
#include "write/executor/reference.h"
#include "write/executor/run.h"

PG_FUNCTION_INFO_V1(idemkey_execute);

/*
 * Three levels of the result {"rows": [{...}], "count": n} have fixed names
 * that result_pack() may share: the outer object, the array, and each row.
 */
#define SHAPED_LEVELS 3

/* The state of one execute() call */
typedef struct Execution
{
	const char *sql;
	References references;
	Access access; /* empty if the statement failed analysis */
	Jsonb *arguments;
	bool expects; /* was expect_rows given? */
	int64 expected_rows;
} Execution;

static void
check_kind(Node *tree)
{
	if (!IsA(tree, SelectStmt) && !IsA(tree, InsertStmt) &&
		!IsA(tree, UpdateStmt) && !IsA(tree, DeleteStmt) &&
		!IsA(tree, MergeStmt))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot run %s under a key",
				   GetCommandTagName(CreateCommandTag(tree))),
			errhint(
				"The statement must be an INSERT, UPDATE, DELETE, MERGE or SELECT."));
}

/*
 * Resolve the statement's names, analyse it if possible, and take the table
 * locks that running it would take.  This fills in execution->references and
 * execution->access.  As in RangeVarGetRelid(), we start again if an
 * invalidation arrived meanwhile, since a name may now mean another object.
 */
static void
resolve_and_lock(Execution *execution, Node *tree)
{
	uint64 invalidations;

	do
	{
		Statement *statement;

		invalidations = SharedInvalidMessageCounter;
		execution->references = references_of(tree);
		statement = statement_find(execution->sql, execution->references.oids);
		if (statement == NULL)
			statement = statement_try_prepare(execution->sql,
											  execution->references.oids);
		execution->access =
			access_of(statement != NULL ? statement->source->query_list : NIL);
		access_lock_tables(&execution->access);
	} while (invalidations != SharedInvalidMessageCounter);
}

/*
 * If the statement failed analysis, return the tables named in its text, so
 * that privileges and row-level security can be checked on those instead.
 * Otherwise return NIL.
 */
static List *
unanalysed_tables(const Execution *execution)
{
	return execution->access.queries == NIL ? execution->references.tables
											: NIL;
}

/*
 * Reject a key with no scope if row-level security applies to any table that
 * the statement uses.
 */
static void
check_scope(const Execution *execution, const RecordId *id)
{
	access_check_scope(&execution->access, id);
	foreach_ptr (const Reference, table, unanalysed_tables(execution))
		keyed_check_scope(id, table->oid, table->access);
}

/* Call.is_granted callback: may the role run the statement? */
static bool
execution_is_granted(void *arg, Oid role)
{
	const Execution *execution = arg;

	foreach_ptr (const Reference, table, unanalysed_tables(execution))
		if (!role_has_any_privilege(role, table->oid, table->access))
			return false;
	return access_is_granted(&execution->access, role,
							 execution->references.oids);
}

/*
 * Build what the statement's fingerprint digests: a JSON array that holds the
 * statement's text, its arguments, the schema and name of each table, and then
 * [kind, schema, name] for each Reference in "others".
 */
static Jsonb *
describe_execution(const Execution *execution, const List *others)
{
	const List *tables = execution->references.tables;
	JsonWriter document = json_begin(makeStringInfo());
	JsonWriter array =
		json_open(&document, JB_FARRAY,
				  2 + 2 * list_length(tables) + list_length(others));

	json_write(&array, json_string(execution->sql));
	json_write(&array, json_root(execution->arguments));
	foreach_ptr (const Reference, table, tables)
	{
		json_write(&array, json_string(table->schema));
		json_write(&array, json_string(table->name));
	}
	foreach_ptr (const Reference, other, others)
	{
		JsonWriter triple = json_open(&array, JB_FARRAY, 3);

		json_write(&triple, json_string(other->kind));
		json_write(&triple, json_string(other->schema));
		json_write(&triple, json_string(other->name));
		json_close(&triple);
	}
	return json_finish(&document);
}

/*
 * Set the call's fingerprint from the statement.  Records written by version
 * 0.1.0 have a fingerprint that covers tables but no other objects.  They must
 * still replay, so we compute that form too if it differs.
 */
static void
set_statement_request(Call *call, const Execution *execution)
{
	const List *others = execution->references.others;

	if (others != NIL)
	{
		Jsonb *old = describe_execution(execution, NIL);

		call->old_fingerprint =
			fingerprint_make(FINGERPRINT_STATEMENT, old, false);
		pfree(old);
	}
	call->statement = describe_execution(execution, others);
	call->fingerprint =
		fingerprint_make(FINGERPRINT_STATEMENT, call->statement, false);
	call->names_its_work = true;
}

/*
 * Convert the "args" array to the form that run_statement() takes, checking
 * that it has one element for each parameter.
 */
static JsonbPair *
arguments_for(const Statement *statement, Jsonb *array)
{
	int count = (int) JB_ROOT_COUNT(array);
	JsonbPair *arguments;

	if (count != statement->source->num_params)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("wrong number of arguments for the statement"),
				errdetail("It takes %d, and \"args\" has %d.",
						  statement->source->num_params, count));

	arguments = palloc(count * sizeof(JsonbPair));
	for (int i = 0; i < count; i++)
		arguments[i] = (JsonbPair){
			json_null(), *getIthJsonbValueFromContainer(&array->root, i)};
	return arguments;
}

/* Build the result {"rows": [...], "count": n}, and free outcome.rows. */
static Jsonb *
result_of(RunResult outcome)
{
	JsonWriter document = json_begin(makeStringInfo());
	JsonWriter object = json_open(&document, JB_FOBJECT, 2);
	JsonWriter rows;

	json_write(&object, json_string("rows"));
	json_write(&object, json_string("count"));
	rows = json_open(&object, JB_FARRAY, outcome.rows.count);
	for (int offset = 0; offset < outcome.rows.data.len;
		 offset = json_list_next(&outcome.rows, offset))
		json_write(&rows, json_root(json_list_at(&outcome.rows, offset)));
	json_close(&rows);
	json_write(&object, json_numeric(int64_to_numeric((int64) outcome.count)));

	pfree(outcome.rows.data.data);
	return json_finish(&document);
}

/*
 * KeyedWrite callback: run the statement, check expect_rows, and return the
 * result.  If the statement failed analysis earlier, preparing it again here
 * raises that error.
 */
static Jsonb *
apply_execution(void *arg)
{
	const Execution *execution = arg;
	const List *objects = execution->references.oids;
	Statement *statement = statement_find(execution->sql, objects);
	RunResult outcome;

	if (statement == NULL)
		statement = statement_prepare(execution->sql, objects, 0);
	outcome = run_statement(
		statement, arguments_for(statement, execution->arguments), NULL);

	if (execution->expects && (int64) outcome.count != execution->expected_rows)
		ereport(
			ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg(
				"keyed statement did not affect the expected number of rows"),
			errdetail("The count is %lld, and expect_rows is %lld.",
					  (long long) outcome.count,
					  (long long) execution->expected_rows));
	return result_of(outcome);
}

/* Check that "args" is a JSON array.  SQL NULL becomes an empty array. */
static Jsonb *
argument_array(Jsonb *given)
{
	if (given == NULL)
		return JsonbValueToJsonb(&(JsonbValue){.type = jbvArray});
	json_check_array(given, "args");
	return given;
}

/* execute(operation, key, statement, args, scope, identity, expect_rows) */
Datum
idemkey_execute(PG_FUNCTION_ARGS)
{
	Call call = {.id = call_id(fcinfo, 1, 4)};
	Datum sql = argument_required(fcinfo, 2, "statement");
	Jsonb *identity = call_identity(fcinfo, 5);
	Execution execution = {.arguments =
							   argument_array(call_json(fcinfo, 3, "args")),
						   .expects = !PG_ARGISNULL(6)};
	KeyedWrite write = {apply_execution, &execution, SHAPED_LEVELS};
	Node *tree;
	Answer answer;

	call.operation = call_operation(fcinfo, 0);
	call.is_granted = execution_is_granted;
	call.arg = &execution;
	if (execution.expects)
		execution.expected_rows = PG_GETARG_INT64(6);
	json_check_size(toast_raw_datum_size(sql), "statement");
	execution.sql = TextDatumGetCString(sql);

	tree = statement_parse(execution.sql)->stmt;
	check_kind(tree);
	resolve_and_lock(&execution, tree);
	check_scope(&execution, &call.id);

	call.schemas = execution.references.schemas;
	call.is_opaque = execution.references.calls_function;
	if (identity != NULL)
		call_set_request(&call, identity);
	else
		set_statement_request(&call, &execution);
	answer = once_run(&call, &write, NULL);

	/*
	 * A replay runs no statement, so check the privileges here.  Otherwise
	 * replays would keep working after a REVOKE.
	 */
	if (answer.replayed && !execution_is_granted(&execution, GetUserId()))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"permission denied for the statement of idempotency key \"%s\"",
				key_to_cstring(call.id.key)),
			errdetail(
				"A replay needs the privileges that running the statement would."));
	return call_answer(fcinfo, answer);
}
