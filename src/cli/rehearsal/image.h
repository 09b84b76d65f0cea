/*
 * image.h
 *		What is in the database, and how two such images differ.
 */
#ifndef IDEMKEY_CLI_IMAGE_H
#define IDEMKEY_CLI_IMAGE_H

#include "libpq-fe.h"

/* The schema and the rows, as jsonb.  PQclear() frees it. */
typedef PGresult Image;

/* Goes back to where a trial began and runs it again; see image_compare(). */
typedef void (*Repeat)(void *trial);

extern Image *image_take(bool with_rows);

/*
 * How they differ, in lines of words, or NULL if they do not.  This frees
 * actual.  With repeat, which may leave any state behind, rows count too.
 */
extern char *image_compare(const Image *expected, Image *actual, Repeat repeat,
						   void *trial);

/* For a Repeat to call before it runs anything */
extern void image_shift_sequences(void);

#endif /* IDEMKEY_CLI_IMAGE_H */
