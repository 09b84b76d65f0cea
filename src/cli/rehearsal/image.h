/*
 * image.h
 *		Images of the database's schema and rows, and the differences between
 *		two.
 */
#ifndef IDEMKEY_CLI_IMAGE_H
#define IDEMKEY_CLI_IMAGE_H

#include "libpq-fe.h"

#include "cli/base/array.h"

/* The schema and the rows, as jsonb.  PQclear() frees it. */
typedef PGresult Image;

/* One object or table in which two images differ */
typedef struct Difference
{
	const char *text;
	const char *deed; /* the same in brief, as what a run did */
	bool of_rows;

	/* What the statement that made it is likely to mention */
	const char *name;	 /* of the object or table */
	const char *keyword; /* such as "view" or "insert"; may be empty */
	Array columns;
} Difference;

/* Runs a trial again from its starting copy, to make a twin (see image.c) */
typedef void (*Repeat)(void *trial);

/* Take an image of the selected copy.  A part that is left out is empty. */
extern Image *image_take(bool with_schema, bool with_rows);

/* Has a session's open transaction changed anything?  This rolls it back. */
extern bool image_differs_from_committed(PGconn *session);

/*
 * Return an Array of Differences, and free "actual".  Rows are compared only if
 * "repeat" is given.
 */
extern Array image_compare(const Image *expected, Image *actual, Repeat repeat,
						   void *trial);

/* List the first few Differences, or return NULL if there are none. */
extern char *differences_describe(const Array *differences);

/*
 * Advance every sequence.  A Repeat calls this first, so that its ids differ.
 */
extern void image_shift_sequences(void);

#endif /* IDEMKEY_CLI_IMAGE_H */
