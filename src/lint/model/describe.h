/*
 * describe.h
 *		Naming objects in messages and in SQL.
 */
#ifndef IDEMKEY_MODEL_DESCRIBE_H
#define IDEMKEY_MODEL_DESCRIBE_H

#include "lint/model/model.h"

extern const char *object_noun(const Object *object);
extern const char *object_sql_name(const Object *object);
extern const char *object_describe(const Object *object);
extern const char *table_sql(const Table *table);
extern const char *name_beside(const Table *table, const char *name);
extern const char *table_describe_sized(const Table *table);

#endif /* IDEMKEY_MODEL_DESCRIBE_H */
