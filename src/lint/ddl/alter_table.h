/*
 * alter_table.h
 *		ALTER TABLE: its lock, and its subcommands in the server's order.
 */
#ifndef IDEMKEY_DDL_ALTER_TABLE_H
#define IDEMKEY_DDL_ALTER_TABLE_H

#include "lint/model/model.h"

extern void apply_alter_table(Model *model, AlterTableStmt *statement);

#endif /* IDEMKEY_DDL_ALTER_TABLE_H */
