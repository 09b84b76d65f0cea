/*
 * stored_query.h
 *		The dependencies and output columns of a stored query, such as a
 *		view's.
 */
#ifndef IDEMKEY_DDL_STORED_QUERY_H
#define IDEMKEY_DDL_STORED_QUERY_H

#include "lint/model/model.h"

extern void query_depend(Model *model, Object *user, Node *query, Table *table);
extern void query_define_columns(Model *model, Table *table, Node *query,
								 const List *names);

#endif /* IDEMKEY_DDL_STORED_QUERY_H */
