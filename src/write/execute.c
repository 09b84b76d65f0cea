/*
 * execute.c
 *		idemkey.execute(): any one statement, once.
 *
 * The same text under another search_path can be another tenant's write.  So
 * its tables are resolved on every call, and are part of the request.
 * Nothing more is analysed until the key proves to be new.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/namespace.h"
#include "nodes/nodeFuncs.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "argument.h"
#include "key/fingerprint.h"
#include "key/json.h"
#include "write/once.h"
#include "write/run.h"

PG_FUNCTION_INFO_V1(idemkey_execute);

/* The result, its array of rows, and each row */
#define SHAPED_LEVELS 3

typedef struct Execution
{
	const char *sql;
	List *tables; /* an OID for each name, invalid if it is no table's */
	Jsonb *arguments;
	bool expects;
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

/* The locks keep the names, and any cached statement, as they are. */
static bool
resolve_tables(Node *node, void *tables)
{
	if (node == NULL)
		return false;
	if (IsA(node, IntoClause))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot run SELECT INTO under a key"));
	if (!IsA(node, RangeVar))
		return raw_expression_tree_walker(node, resolve_tables, tables);

	*(List **) tables =
		lappend_oid(*(List **) tables,
					RangeVarGetRelid((RangeVar *) node, AccessShareLock, true));
	return false;
}

/* A retry comes from another session, whose temporary schema is another. */
static void
push_table_name(JsonbParseState **state, Oid table)
{
	Oid schema = get_rel_namespace(table);

	json_push(state, WJB_ELEM,
			  json_string(isAnyTempNamespace(schema)
							  ? "pg_temp"
							  : get_namespace_name(schema)));
	json_push(state, WJB_ELEM, json_string(get_rel_name(table)));
}

static int
compare_table_names(const ListCell *a, const ListCell *b)
{
	Oid left = lfirst_oid(a);
	Oid right = lfirst_oid(b);
	int order = strcmp(get_rel_name(left), get_rel_name(right));

	return order != 0 ? order
					  : strcmp(get_namespace_name(get_rel_namespace(left)),
							   get_namespace_name(get_rel_namespace(right)));
}

/*
 * Of [text, arguments, schema, table, schema, table, ...].  The tables are
 * sorted, since the order of a walk over the tree may differ between versions.
 */
static bytea *
fingerprint_execution(const Execution *execution)
{
	List *tables =
		list_difference_oid(execution->tables, list_make1_oid(InvalidOid));
	JsonbParseState *state = NULL;
	ListCell *cell;

	list_sort(tables, compare_table_names);
	pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	json_push(&state, WJB_ELEM, json_string(execution->sql));
	json_push(&state, WJB_ELEM, json_root(execution->arguments));
	foreach (cell, tables)
		push_table_name(&state, lfirst_oid(cell));
	return fingerprint_make(
		FINGERPRINT_STATEMENT,
		JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL)), false);
}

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

static Jsonb *
result_of(Outcome outcome)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	json_push(&state, WJB_KEY, json_string("count"));
	json_push(&state, WJB_VALUE,
			  json_numeric(int64_to_numeric((int64) outcome.count)));
	json_push(&state, WJB_KEY, json_string("rows"));
	pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach (cell, outcome.rows)
		json_push(&state, WJB_ELEM, json_root(lfirst(cell)));
	pushJsonbValue(&state, WJB_END_ARRAY, NULL);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

static Jsonb *
apply_execution(void *arg)
{
	const Execution *execution = arg;
	Statement *statement = statement_find(execution->sql, execution->tables);
	Outcome outcome;

	if (statement == NULL)
		statement = statement_prepare(execution->sql, execution->tables, 0);
	outcome = run_statement(statement,
							arguments_for(statement, execution->arguments));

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
	Effect effect = {apply_execution, &execution, SHAPED_LEVELS};
	Node *tree;

	call.operation = call_operation(fcinfo, 0);
	if (execution.expects)
		execution.expected_rows = PG_GETARG_INT64(6);
	json_check_size(toast_raw_datum_size(sql), "statement");
	execution.sql = TextDatumGetCString(sql);

	tree = statement_parse(execution.sql)->stmt;
	check_kind(tree);
	(void) resolve_tables(tree, &execution.tables);

	if (identity != NULL)
		call_set_request(&call, identity);
	else
		call.fingerprint = fingerprint_execution(&execution);
	return call_answer(fcinfo, once_run(&call, &effect, NULL));
}
