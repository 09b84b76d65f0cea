/*
 * extremes.h
 *		Hints for the rows on which a computation shows its faults.
 */
#ifndef IDEMKEY_ROWS_EXTREMES_H
#define IDEMKEY_ROWS_EXTREMES_H

#include "rehearsal/rows/hints.h"

/* A column that an expression makes smaller, and by how much */
typedef struct Shrinking
{
	Hint *subject;

	/* A value this many times a bound is still above it after one step. */
	double factor;
} Shrinking;

/*
 * Each returns the hints for one more row, which is like that of a statement's
 * own "hints" but for some columns.
 */
extern List *hints_with_room(const List *hints, const List *shrinkings,
							 const List *ceilings);
extern List *hints_with_null(const List *hints, const Hint *subject);

#endif /* IDEMKEY_ROWS_EXTREMES_H */
