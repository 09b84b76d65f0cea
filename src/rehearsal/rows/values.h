/*
 * values.h
 *		Making up a value of a type, as text.
 */
#ifndef IDEMKEY_ROWS_VALUES_H
#define IDEMKEY_ROWS_VALUES_H

#include "rehearsal/rows/hints.h"

/* From this variant on, a value is shorter and may take other forms. */
#define FIRST_ODD_VARIANT 1000

/* What a value is to be like */
typedef struct Wish
{
	const char *name;  /* of its column, or NULL if it is to match in a join */
	int variant;	   /* each gives another value */
	const Hint *hint;  /* may be NULL */
	const List *hints; /* all of the column's, since JSON can meet several */
} Wish;

/*
 * Return text for a type's input function.  A hint that does not suit the type
 * may raise an error here, or give text that the input function refuses.
 */
extern const char *value_for(Oid type, int32 typmod, Wish wish);

/* Call a type's input function.  The text is NULL for a null. */
extern Datum value_parse(Oid type, int32 typmod, const char *text);

#endif /* IDEMKEY_ROWS_VALUES_H */
