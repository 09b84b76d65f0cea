/*
 * constraint.h
 *		Adding and validating a table's constraints.
 */
#ifndef IDEMKEY_DDL_CONSTRAINT_H
#define IDEMKEY_DDL_CONSTRAINT_H

#include "lint/model/model.h"

/* What a new constraint has to be checked against */
typedef enum Rows
{
	ROWS_NONE,		/* the table is being created */
	ROWS_NULL,		/* its column is being added, with no default */
	ROWS_FILLED,	/* its column is being added, with one */
	ROWS_ELSEWHERE, /* it is for ONLY a partitioned table */
	ROWS_ANY
} Rows;

extern void constraint_copy(Model *model, Table *table,
							const TableConstraint *source);
extern void constraint_add(Model *model, Table *table, Constraint *definition,
						   Column *column, Rows rows);
extern void apply_validate(Model *model, Table *table, AlterTableCmd *command);

#endif /* IDEMKEY_DDL_CONSTRAINT_H */
