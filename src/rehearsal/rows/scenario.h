/*
 * scenario.h
 *		Deciding how many rows each table gets, and what each is for.
 */
#ifndef IDEMKEY_ROWS_SCENARIO_H
#define IDEMKEY_ROWS_SCENARIO_H

#include "rehearsal/rows/hints.h"

typedef enum RowPurpose
{
	PURPOSE_PLAIN,
	PURPOSE_DUPLICATE, /* it is like the first row, wherever it may be */
	PURPOSE_NULLS,	   /* it is null, wherever it may be */
	PURPOSE_MATCH,	   /* it meets a statement's conditions */
	PURPOSE_CHILDLESS, /* only the sample refers to it */
	PURPOSE_SPARE,	   /* nothing refers to it, so old code can delete it */
	PURPOSE_SAMPLE	   /* it is not kept, so old code can insert it */
} RowPurpose;

/*
 * Every table gets a row for each scenario, and the rows of one scenario refer
 * to each other.  So a condition on a join of several tables is met too.
 */
typedef struct Scenario
{
	int number; /* its position in the list */
	RowPurpose purpose;
	List *hints;
} Scenario;

/* Return the Scenarios for some statements, which are C strings. */
extern List *scenarios_for(const List *statements);

#endif /* IDEMKEY_ROWS_SCENARIO_H */
