/*
 * old_code.h
 *		What the application version that is still running can see of the
 *		schema.
 */
#ifndef IDEMKEY_MODEL_OLD_CODE_H
#define IDEMKEY_MODEL_OLD_CODE_H

#include "lint/model/step.h"

extern bool old_code_uses(const Model *model, const Object *object);
extern bool is_routine(const Object *object);
extern const char *full_sql_name(const Object *object);
extern bool is_live_table(const Model *model, const Table *table);
extern bool is_live_column(const Model *model, const Object *object);

extern bool column_fills_itself(const Column *column);
extern bool column_is_required(const Column *column);
extern bool constraint_forbids_null(const TableConstraint *constraint,
									const Column *column);
extern List *columns_required_by(const Change *change, bool in_old_rows);

extern int numeric_whole_digits(int32 typmod);
extern const char *retype_harm(ColumnType from, ColumnType to);
extern bool retype_loses_data(ColumnType from, ColumnType to);

#endif /* IDEMKEY_MODEL_OLD_CODE_H */
