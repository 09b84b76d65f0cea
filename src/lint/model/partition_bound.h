/*
 * partition_bound.h
 *		A partition's bound, as a Term that its rows must satisfy.
 */
#ifndef IDEMKEY_MODEL_PARTITION_BOUND_H
#define IDEMKEY_MODEL_PARTITION_BOUND_H

#include "lint/model/model.h"

extern Column *partition_column(const Table *parent);
extern Term *bound_of_list(Column *key, const List *values);
extern Term *bound_of_range(Column *key, Term *lower, Term *upper);
extern Term *bound_from_raw(Model *model, const Table *parent,
							const PartitionBoundSpec *bound);
extern Term *bound_with_ancestors(const Table *partition);

#endif /* IDEMKEY_MODEL_PARTITION_BOUND_H */
