/*
 * unique_keys.h
 *		The unique keys of a table.
 */
#ifndef IDEMKEY_MODEL_UNIQUE_KEYS_H
#define IDEMKEY_MODEL_UNIQUE_KEYS_H

#include "lint/model/model.h"

extern List *table_unique_indexes(const Table *table);
extern List *index_key_columns(const TableIndex *index);
extern const char *column_names(List *columns);
extern TableConstraint *table_primary_key(const Table *table);
extern TableIndex *find_key(const Table *table, const List *columns);

#endif /* IDEMKEY_MODEL_UNIQUE_KEYS_H */
