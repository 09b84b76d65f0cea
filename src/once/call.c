/*
 * call.c
 *		Reading the arguments, and returning the rows, of keyed SQL functions.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "utils/builtins.h"

#include "argument.h"
#include "key/fingerprint.h"
#include "key/json.h"
#include "ledger/operation.h"
#include "once/call.h"

char *idemkey_scope;

/* Fetch a scope argument.  NULL means the value of idemkey.scope. */
text *
call_scope(FunctionCallInfo fcinfo, int argno)
{
	text *scope = PG_ARGISNULL(argno) ? cstring_to_text(idemkey_scope)
									  : PG_GETARG_TEXT_PP(argno);

	if (VARSIZE_ANY_EXHDR(scope) > SCOPE_MAX_LENGTH)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				errmsg("scope is too long"),
				errdetail("It has %zu bytes, and the limit is %d.",
						  (size_t) VARSIZE_ANY_EXHDR(scope), SCOPE_MAX_LENGTH));
	return scope;
}

/* Fetch the key and scope arguments, which together identify a record. */
RecordId
call_id(FunctionCallInfo fcinfo, int key_argno, int scope_argno)
{
	Key *key = key_argument(fcinfo, key_argno);

	return (RecordId){call_scope(fcinfo, scope_argno), key};
}

const char *
call_operation(FunctionCallInfo fcinfo, int argno)
{
	return operation_named(
		DatumGetTextPP(argument_required(fcinfo, argno, "operation")));
}

/*
 * Fetch a jsonb argument and check it against the limits on JSON input.
 * Returns NULL for SQL NULL.  "name" is the argument's name, for errors.
 */
Jsonb *
call_json(FunctionCallInfo fcinfo, int argno, const char *name)
{
	return PG_ARGISNULL(argno)
			   ? NULL
			   : json_within_limits(PG_GETARG_DATUM(argno), name);
}

/*
 * Set the call's fingerprint from "request", which a retry must repeat.  An
 * object's fingerprint has a short hash (a tag) for each member, so that an
 * error can name the members that differ.
 */
void
call_set_request(Call *call, Jsonb *request)
{
	call->request = request;
	call->fingerprint = fingerprint_make(FINGERPRINT_REQUEST, request,
										 JB_ROOT_IS_OBJECT(request));
}

/* Is "saved" a fingerprint of the call, by any release of either edition? */
bool
call_has_fingerprint(const Call *call, const bytea *saved)
{
	if (fingerprint_matches(call->fingerprint, saved) ||
		(call->old_fingerprint != NULL &&
		 fingerprint_matches(call->old_fingerprint, saved)))
		return true;
	if (call->statement != NULL)
		return fingerprint_matches_text(saved, FINGERPRINT_STATEMENT,
										call->statement);
	return fingerprint_matches_text(saved, FINGERPRINT_REQUEST, call->request);
}

/*
 * Build the Call for an SQL function whose first four arguments are (operation,
 * key, request, scope).
 */
Call
call_of_request(FunctionCallInfo fcinfo)
{
	Call call = {.id = call_id(fcinfo, 1, 3)};

	call.operation = call_operation(fcinfo, 0);
	call_set_request(
		&call,
		json_within_limits(argument_required(fcinfo, 2, "request"), "request"));
	return call;
}

/*
 * Fetch the "identity" argument: JSON that is fingerprinted in place of the
 * request.  Returns NULL if there is none.  JSON null counts as none, because
 * some drivers send it for a missing value, and as an identity it would make
 * all requests equal.
 */
Jsonb *
call_identity(FunctionCallInfo fcinfo, int argno)
{
	Jsonb *identity = call_json(fcinfo, argno, "identity");

	return identity && json_root(identity).type != jbvNull ? identity : NULL;
}

/*
 * Set up a set-returning function to return its rows in a tuplestore.
 *
 * We materialize even a single row, so that the executor cannot call the
 * function a second time.  InitMaterializedSRF() does the same job, but its
 * catalog lookup and its copy of the tuple descriptor would measurably slow a
 * keyed call.
 */
void
call_begin_rows(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller;

	if (set == NULL || !IsA(set, ReturnSetInfo) ||
		!(set->allowedModes & SFRM_Materialize) || set->expectedDesc == NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"set-valued function called in context that cannot accept a set"));

	caller = MemoryContextSwitchTo(set->econtext->ecxt_per_query_memory);
	set->returnMode = SFRM_Materialize;
	set->setResult = tuplestore_begin_heap(
		(set->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
	MemoryContextSwitchTo(caller);
}

/* Add a row to the tuplestore that call_begin_rows() set up. */
void
call_add_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(set->setResult, set->expectedDesc, values, nulls);
}

/* Return "answer" as the SQL function's single row, (result, replayed). */
Datum
call_answer(FunctionCallInfo fcinfo, Answer answer)
{
	call_begin_rows(fcinfo);
	call_add_row(fcinfo,
				 (Datum[]){PointerGetDatum(answer.result),
						   BoolGetDatum(answer.replayed)},
				 (bool[]){answer.result == NULL, false});
	PG_RETURN_VOID();
}
