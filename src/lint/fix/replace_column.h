/*
 * replace_column.h
 *		The recipes for renaming a column, and for changing its type.
 */
#ifndef IDEMKEY_FIX_REPLACE_COLUMN_H
#define IDEMKEY_FIX_REPLACE_COLUMN_H

#include "lint/report/detector.h"

extern const char *recipe_rename_column(Model *model, const Script *script,
										const Column *column,
										const char *old_name);
extern const char *recipe_retype_column(Model *model, const Script *script,
										const Column *column,
										const char *conversion);
extern const char *retype_conversion(const Step *step, const Column *column);

#endif /* IDEMKEY_FIX_REPLACE_COLUMN_H */
