/*
 * access.h
 *		Finding the locks and privileges a statement needs, without running it.
 */
#ifndef IDEMKEY_EXECUTOR_ACCESS_H
#define IDEMKEY_EXECUTOR_ACCESS_H

#include "nodes/parsenodes.h"

#include "ledger/record.h"

/* The queries and functions in an analysed statement, at all nesting levels */
typedef struct Access
{
	List *queries;	 /* every Query node, outermost first */
	List *functions; /* OIDs of the functions that they call */
} Access;

extern Access access_of(List *queries);
extern void access_lock_tables(const Access *access);
extern void access_check_scope(const Access *access, const RecordId *id);
extern bool access_is_granted(const Access *access, Oid role,
							  const List *named);

#endif /* IDEMKEY_EXECUTOR_ACCESS_H */
