/*
 * hints.h
 *		What the conditions in some SQL say about the values that would meet
 *		them.
 */
#ifndef IDEMKEY_ROWS_HINTS_H
#define IDEMKEY_ROWS_HINTS_H

#include "nodes/pg_list.h"

#include "compat.h"

typedef enum HintKind
{
	HINT_EQUAL,
	HINT_ABOVE, /* with no text: later than now */
	HINT_BELOW,
	HINT_LIKE,
	HINT_REGEX,
	HINT_LENGTH,
	HINT_SEPARATOR, /* the text is searched for, or split at */
	HINT_NULL,
	HINT_JOINED,  /* it is compared with another column */
	HINT_CAST,	  /* the text names a type that it is cast to */
	HINT_JSON,	  /* the text is a document that it contains */
	HINT_PRESENT, /* any value will do, so long as the path exists */

	/* These are not about the column's own value. */
	HINT_REFERENCE, /* the text is stored, so a foreign key must find it */
	HINT_ABSENT /* the table is to have no related row; the column is empty */
} HintKind;

typedef struct Hint
{
	const char *table; /* NULL if the SQL does not say */
	const char *column;
	List *path; /* C strings: the keys that lead into a JSON value */
	HintKind kind;
	const char *text;
	bool exclusive; /* is a bound itself outside? */
	bool negated;	/* does a row with such a value miss the condition? */
	bool required;	/* does the statement fail on other values? */
} Hint;

/*
 * Return a List of Hints for each statement that has any, including those in
 * DO blocks, and after it those from extremes.c.  "statements" is a List of C
 * strings.
 */
extern List *hints_of_statements(const List *statements);

/* Return the Hints by which a value could pass a constraint. */
extern List *hints_of_constraint(const char *expression);

#endif /* IDEMKEY_ROWS_HINTS_H */
