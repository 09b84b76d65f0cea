/*
 * table.h
 *		CREATE TABLE, and the statements that make a table or view of a query.
 */
#ifndef IDEMKEY_DDL_TABLE_H
#define IDEMKEY_DDL_TABLE_H

#include "lint/model/model.h"

extern void table_copy_parts(Model *model, Table *table, const Table *source,
							 bits32 options);
extern void apply_create_table(Model *model, CreateStmt *statement,
							   ObjectType kind);
extern void apply_create_as(Model *model, Node *statement, ObjectType kind,
							IntoClause *into, Node *query, bool if_not_exists);
extern void apply_create_view(Model *model, ViewStmt *statement);

#endif /* IDEMKEY_DDL_TABLE_H */
