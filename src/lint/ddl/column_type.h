/*
 * column_type.h
 *		ALTER COLUMN TYPE.
 */
#ifndef IDEMKEY_DDL_COLUMN_TYPE_H
#define IDEMKEY_DDL_COLUMN_TYPE_H

#include "lint/model/model.h"

extern void apply_retype(Model *model, Column *column, AlterTableCmd *command);

#endif /* IDEMKEY_DDL_COLUMN_TYPE_H */
