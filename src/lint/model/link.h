/*
 * link.h
 *		Setting the fields of objects that make them depend on other objects.
 */
#ifndef IDEMKEY_MODEL_LINK_H
#define IDEMKEY_MODEL_LINK_H

#include "lint/model/model.h"

extern void column_set_type(Model *model, Column *column, ColumnType type);
extern void column_set_default(Model *model, Column *column, const Term *value);
extern void constraint_link(Model *model, TableConstraint *constraint);
extern void index_keep_term(Model *model, TableIndex *index, const Term *term);
extern void index_attach(Model *model, TableIndex *index, TableIndex *parent);
extern bool makes_circle(Table *child, Table *parent);
extern void table_inherit(Model *model, Table *child, Table *parent);
extern void table_disinherit(Table *child, Table *parent);

#endif /* IDEMKEY_MODEL_LINK_H */
