/*
 * lease.h
 *		Checking the arguments of the SQL functions that grant leases.
 */
#ifndef IDEMKEY_OUTSIDE_LEASE_H
#define IDEMKEY_OUTSIDE_LEASE_H

#include "datatype/timestamp.h"
#include "fmgr.h"

extern Interval *span_argument(FunctionCallInfo fcinfo, int argno,
							   const char *name, bool may_be_zero);
extern void lease_check_autocommit(FunctionCallInfo fcinfo, int argno,
								   const char *function);

#endif /* IDEMKEY_OUTSIDE_LEASE_H */
