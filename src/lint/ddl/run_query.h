/*
 * run_query.h
 *		What running a query does: the rows that it writes and reads.
 */
#ifndef IDEMKEY_DDL_RUN_QUERY_H
#define IDEMKEY_DDL_RUN_QUERY_H

#include "lint/model/model.h"

extern void table_emptied(Table *table);
extern void query_run(Model *model, Node *query);
extern void apply_copy(Model *model, CopyStmt *statement);

#endif /* IDEMKEY_DDL_RUN_QUERY_H */
