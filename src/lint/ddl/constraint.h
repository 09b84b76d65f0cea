/*
 * constraint.h
 *		Adding and validating a table's constraints.
 */
#ifndef IDEMKEY_DDL_CONSTRAINT_H
#define IDEMKEY_DDL_CONSTRAINT_H

#include "lint/model/model.h"

/* The rows that exist when a constraint is added, which may need checking */
typedef enum Rows
{
	ROWS_NONE,		/* none: the table is being created */
	ROWS_NULL,		/* its column is being added, and is all null */
	ROWS_FILLED,	/* its column is being added with a default */
	ROWS_ELSEWHERE, /* in partitions, which ONLY leaves alone */
	ROWS_ANY
} Rows;

extern void constraint_copy(Model *model, Table *table,
							const TableConstraint *source);
extern void constraint_add(Model *model, Table *table, Constraint *definition,
						   const ColumnDef *column, Rows rows);
extern void apply_alter_constraint(Model *model, Table *table,
								   AlterTableCmd *command);
extern void apply_validate(Model *model, Table *table, AlterTableCmd *command);

#endif /* IDEMKEY_DDL_CONSTRAINT_H */
