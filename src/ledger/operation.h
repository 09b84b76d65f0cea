/*
 * operation.h
 *		The names of operations.
 */
#ifndef IDEMKEY_OPERATION_H
#define IDEMKEY_OPERATION_H

#include "utils/relcache.h"

extern char *operation_of_table(Relation table);
extern bool operations_equal(const char *a, const char *b);

#endif /* IDEMKEY_OPERATION_H */
