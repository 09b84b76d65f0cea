/*
 * lease.c
 *		The length of a lease, and the arguments that ask for one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "ledger/policy.h"
#include "once/call.h"
#include "outside/lease.h"

PG_FUNCTION_INFO_V1(idemkey_lease_seconds);

/*
 * Fetch a lease or retry_after argument, returning NULL for SQL NULL.  The
 * interval must be finite, or the effect would never appear in the view
 * needs_attention.
 */
Interval *
span_argument(FunctionCallInfo fcinfo, int argno, const char *name,
			  bool may_be_zero)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz end;

	if (PG_ARGISNULL(argno))
		return NULL;
	end = time_after(now, PG_GETARG_INTERVAL_P(argno));
	if (TIMESTAMP_NOT_FINITE(end) || end < now || (end == now && !may_be_zero))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				may_be_zero
					? errmsg("%s must be finite and not negative", name)
					: errmsg("%s must be finite and more than zero", name));
	return PG_GETARG_INTERVAL_P(argno);
}

/*
 * Raise an error in a transaction block, unless the argument in_transaction
 * says that the caller will commit before it acts on the lease.
 */
void
lease_check_autocommit(FunctionCallInfo fcinfo, int argno, const char *function)
{
	if (IsTransactionBlock() && (PG_ARGISNULL(argno) || !PG_GETARG_BOOL(argno)))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg("idemkey.%s() cannot run inside a transaction block",
				   function),
			errdetail(
				"A rollback after the effect would leave no trace of it."),
			errhint(
				"Use autocommit, or pass in_transaction => true and act only after COMMIT."));
}

/* lease_seconds(operation) */
Datum
idemkey_lease_seconds(PG_FUNCTION_ARGS)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz end =
		time_after(now, &policy_for(call_operation(fcinfo, 0))->lease);

	PG_RETURN_FLOAT8((double) (end - now) / USECS_PER_SEC);
}
