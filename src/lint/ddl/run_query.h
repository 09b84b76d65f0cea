/*
 * run_query.h
 *		Recording the tables that a query writes and scans.
 */
#ifndef IDEMKEY_DDL_RUN_QUERY_H
#define IDEMKEY_DDL_RUN_QUERY_H

#include "lint/model/model.h"

extern void table_emptied(Table *table);
extern void query_run(Model *model, Node *query);
extern void apply_copy(Model *model, CopyStmt *statement);

#endif /* IDEMKEY_DDL_RUN_QUERY_H */
