/*
 * row_sql.h
 *		Changing one row of our tables by an SQL statement.
 */
#ifndef IDEMKEY_ROW_SQL_H
#define IDEMKEY_ROW_SQL_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

extern void row_change_by_sql(Relation relation, ItemPointer old,
							  TupleTableSlot *new);

#endif /* IDEMKEY_ROW_SQL_H */
