/*
 * call.c
 *		The arguments and result rows that keyed functions have in common.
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

/* Fetch JSON that may be SQL NULL. */
Jsonb *
call_json(FunctionCallInfo fcinfo, int argno, const char *name)
{
	return PG_ARGISNULL(argno)
			   ? NULL
			   : json_within_limits(PG_GETARG_DATUM(argno), name);
}

/* Make this the JSON that a retry has to repeat. */
void
call_set_request(Call *call, Jsonb *request)
{
	call->tagged = JB_ROOT_IS_OBJECT(request) ? request : NULL;
	call->fingerprint =
		fingerprint_make(FINGERPRINT_REQUEST, request, call->tagged != NULL);
}

/* From the arguments (operation, key, request, scope, ...) */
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
 * Fetch an identity, or NULL if there is none.  JSON null counts as none: it is
 * how some drivers send a missing value, and it would make all requests equal.
 */
Jsonb *
call_identity(FunctionCallInfo fcinfo, int argno)
{
	Jsonb *identity = call_json(fcinfo, argno, "identity");

	return identity && json_root(identity).type != jbvNull ? identity : NULL;
}

/*
 * Rows are materialized even when there is one, so that the executor cannot
 * call a function twice.  This is InitMaterializedSRF() without its catalog
 * lookup and its copy of the descriptor, which a keyed call would notice.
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

void
call_add_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(set->setResult, set->expectedDesc, values, nulls);
}

/* Return the one row of a function that gives a result and a flag. */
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
