/*
 * argument.h
 *		The arguments of functions that are not strict.
 */
#ifndef IDEMKEY_ARGUMENT_H
#define IDEMKEY_ARGUMENT_H

#include "fmgr.h"

/*
 * Fetch an argument, raising an error if it is null.  Declaring the function
 * STRICT would instead make it silently do nothing.
 */
static inline Datum
argument_required(FunctionCallInfo fcinfo, int argno, const char *name)
{
	if (PG_ARGISNULL(argno))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", name));
	return PG_GETARG_DATUM(argno);
}

#endif /* IDEMKEY_ARGUMENT_H */
