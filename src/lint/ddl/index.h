/*
 * index.h
 *		Creating indexes, including those that partitions inherit.
 */
#ifndef IDEMKEY_DDL_INDEX_H
#define IDEMKEY_DDL_INDEX_H

#include "lint/model/model.h"

extern List *index_words(const List *elements);
extern void index_define(Model *model, TableIndex *index, const char *method,
						 const List *keys, const List *included,
						 Node *predicate);
extern TableConstraint *index_constraint(Model *model, const TableIndex *index);
extern TableIndex *index_copy(Model *model, Table *table,
							  const TableIndex *source);
extern bool columns_correspond(const List *a, const List *b);
extern bool index_give(Model *model, Table *partition, TableIndex *index);
extern bool index_spread(Model *model, TableIndex *index);
extern void apply_create_index(Model *model, IndexStmt *statement);

#endif /* IDEMKEY_DDL_INDEX_H */
