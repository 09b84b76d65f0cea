/*
 * column.h
 *		Defining, adding and altering columns.  See also column_type.c.
 */
#ifndef IDEMKEY_DDL_COLUMN_H
#define IDEMKEY_DDL_COLUMN_H

#include "lint/ddl/constraint.h"

extern List *column_family(Model *model, Column *column);
extern Column *column_copy(Model *model, Table *table, const Column *source,
						   bool with_default);
extern Column *column_define(Model *model, Table *table, ColumnDef *definition,
							 bool if_clause);
extern void column_constrain(Model *model, Column *column,
							 ColumnDef *definition, Rows rows);
extern void apply_add_column(Model *model, Table *table,
							 AlterTableCmd *command);
extern void column_require(Model *model, Column *column, void *node);
extern void column_release(Model *model, Column *column, void *node);
extern void apply_default(Model *model, Column *column, AlterTableCmd *command,
						  bool only);
extern void apply_alter_column(Model *model, Column *column,
							   AlterTableCmd *command);
extern void apply_set_expression(Model *model, Column *column,
								 AlterTableCmd *command);

#endif /* IDEMKEY_DDL_COLUMN_H */
