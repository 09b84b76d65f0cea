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

#endif /* IDEMKEY_MODEL_DESCRIBE_H */
