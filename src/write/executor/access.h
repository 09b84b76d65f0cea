/*
 * access.h
 *		The locks and privileges that a statement needs, without running it.
 */
#ifndef IDEMKEY_EXECUTOR_ACCESS_H
#define IDEMKEY_EXECUTOR_ACCESS_H

#include "nodes/parsenodes.h"

#include "ledger/record.h"

/* What an analysed statement uses, at every level of it */
typedef struct Access
{
	List *queries;	 /* each Query */
	List *functions; /* OIDs */
} Access;

extern Access access_of(List *queries);
extern void access_lock_tables(const Access *access);
extern void access_check_scope(const Access *access, const RecordId *id);
extern bool access_is_granted(const Access *access, Oid role,
							  const List *named);

#endif /* IDEMKEY_EXECUTOR_ACCESS_H */
