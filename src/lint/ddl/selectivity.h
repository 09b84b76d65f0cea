/*
 * selectivity.h
 *		Whether a query touches few of a table's rows, or any number.
 */
#ifndef IDEMKEY_DDL_SELECTIVITY_H
#define IDEMKEY_DDL_SELECTIVITY_H

#include "lint/model/resolver.h"

extern void level_find_few(QueryLevel *level, bool by_index);
extern bool reads_no_rows(const Node *query);
extern bool stops_early(const QueryLevel *level, const Node *query);

#endif /* IDEMKEY_DDL_SELECTIVITY_H */
