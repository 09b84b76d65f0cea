/*
 * call.c
 *		The arguments and result rows that keyed functions have in common.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "utils/builtins.h"

#include "key/json.h"
#include "write/call.h"

char *idemkey_scope;

RecordId
call_id(FunctionCallInfo fcinfo, int key_argno, int scope_argno)
{
	RecordId id = {.key = key_argument(fcinfo, key_argno)};

	id.scope = PG_ARGISNULL(scope_argno) ? cstring_to_text(idemkey_scope)
										 : PG_GETARG_TEXT_PP(scope_argno);
	if (VARSIZE_ANY_EXHDR(id.scope) > SCOPE_MAX_LENGTH)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				errmsg("scope is too long"),
				errdetail("It has %zu bytes, and the limit is %d.",
						  (size_t) VARSIZE_ANY_EXHDR(id.scope),
						  SCOPE_MAX_LENGTH));
	return id;
}

Datum
call_required(FunctionCallInfo fcinfo, int argno, const char *name)
{
	if (PG_ARGISNULL(argno))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", name));
	return PG_GETARG_DATUM(argno);
}

/*
 * Fetch an identity, or NULL if there is none.  JSON null counts as none: it is
 * how some drivers send a missing value, and it would make all requests equal.
 */
Jsonb *
call_identity(FunctionCallInfo fcinfo, int argno)
{
	Jsonb *identity;

	if (PG_ARGISNULL(argno))
		return NULL;
	identity = json_within_limits(PG_GETARG_DATUM(argno), "identity");
	return json_root(identity).type == jbvNull ? NULL : identity;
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
