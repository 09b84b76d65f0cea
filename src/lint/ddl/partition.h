/*
 * partition.h
 *		Partitions and inheritance.
 */
#ifndef IDEMKEY_DDL_PARTITION_H
#define IDEMKEY_DDL_PARTITION_H

#include "lint/model/model.h"

extern void partition_create(Model *model, Table *partition, Table *parent,
							 CreateStmt *statement);
extern bool partitions_have_key(const Table *table, const TableConstraint *key);
extern void apply_attach(Model *model, Table *parent, AlterTableCmd *command);
extern void apply_detach(Model *model, Table *parent, AlterTableCmd *command);

#endif /* IDEMKEY_DDL_PARTITION_H */
