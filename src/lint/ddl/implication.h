/*
 * implication.h
 *		Whether a table's constraints make a scan unnecessary.
 */
#ifndef IDEMKEY_DDL_IMPLICATION_H
#define IDEMKEY_DDL_IMPLICATION_H

#include "lint/model/model.h"

extern bool table_proves(Model *model, const Table *table, const Term *goal);

#endif /* IDEMKEY_DDL_IMPLICATION_H */
