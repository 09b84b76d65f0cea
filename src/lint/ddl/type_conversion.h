/*
 * type_conversion.h
 *		Whether a column can change type without a table rewrite.
 */
#ifndef IDEMKEY_DDL_TYPE_CONVERSION_H
#define IDEMKEY_DDL_TYPE_CONVERSION_H

#include "lint/model/model.h"

extern bool conversion_is_free(Model *model, ColumnType from, ColumnType to,
							   const char **assumption);

#endif /* IDEMKEY_DDL_TYPE_CONVERSION_H */
