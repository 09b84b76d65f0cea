/*
 * type.h
 *		Resolving, comparing and printing data types.
 */
#ifndef IDEMKEY_MODEL_TYPE_H
#define IDEMKEY_MODEL_TYPE_H

#include "lint/model/model.h"

extern ColumnType type_of_builtin(Oid oid, int32 typmod);
extern ColumnType type_of_user(UserType *user, int32 typmod, bool array);
extern ColumnType type_from_name(Model *model, const TypeName *name,
								 const CollateClause *collate);
extern ColumnType type_base(ColumnType type);
extern bool type_is_constrained(ColumnType type);
extern Term *type_default(ColumnType type);
extern bool types_equal(ColumnType a, ColumnType b);
extern bool type_can_be_added(ColumnType type);
extern const char *type_sql(ColumnType type);

#endif /* IDEMKEY_MODEL_TYPE_H */
