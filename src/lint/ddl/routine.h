/*
 * routine.h
 *		Functions, procedures and aggregates.
 */
#ifndef IDEMKEY_DDL_ROUTINE_H
#define IDEMKEY_DDL_ROUTINE_H

#include "lint/model/model.h"

extern void apply_create_routine(Model *model, CreateFunctionStmt *statement);
extern void apply_create_aggregate(Model *model, DefineStmt *statement);
extern void apply_alter_routine(Model *model, AlterFunctionStmt *statement);

#endif /* IDEMKEY_DDL_ROUTINE_H */
