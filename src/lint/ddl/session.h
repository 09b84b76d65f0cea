/*
 * session.h
 *		The migration's session: its transactions, locks and settings.
 */
#ifndef IDEMKEY_DDL_SESSION_H
#define IDEMKEY_DDL_SESSION_H

#include "lint/model/step.h"

extern void session_begin(Model *model, const Script *script,
						  bool starts_empty);
extern void session_start_step(Model *model);
extern void session_end_step(Model *model);
extern void apply_transaction(Model *model, const TransactionStmt *statement);
extern void lock_table(Model *model, Table *table, LOCKMODE mode);
extern void lock_family(Model *model, Table *table, LOCKMODE mode);
extern void apply_set(Model *model, const VariableSetStmt *statement);
extern void apply_database_set(Model *model,
							   const AlterDatabaseSetStmt *statement);
extern void apply_set_config(Model *model, const FuncCall *call);

#endif /* IDEMKEY_DDL_SESSION_H */
