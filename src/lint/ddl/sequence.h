/*
 * sequence.h
 *		Creating and altering sequences.
 */
#ifndef IDEMKEY_DDL_SEQUENCE_H
#define IDEMKEY_DDL_SEQUENCE_H

#include "lint/model/model.h"

extern void sequence_for_column(Model *model, Column *column);
extern bool options_restart(const List *options);
extern void apply_create_sequence(Model *model, CreateSeqStmt *statement);
extern void apply_alter_sequence(Model *model, AlterSeqStmt *statement);
extern void apply_setval(Model *model, FuncCall *call);

#endif /* IDEMKEY_DDL_SEQUENCE_H */
