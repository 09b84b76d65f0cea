/*
 * rename.h
 *		RENAME and SET SCHEMA.
 */
#ifndef IDEMKEY_DDL_RENAME_H
#define IDEMKEY_DDL_RENAME_H

#include "lint/model/model.h"

extern void apply_rename(Model *model, RenameStmt *statement);
extern void apply_set_schema(Model *model, AlterObjectSchemaStmt *statement);

#endif /* IDEMKEY_DDL_RENAME_H */
