/*
 * image.h
 *		Images of the database's schema and rows, and the differences between
 *		two.
 */
#ifndef IDEMKEY_CLI_IMAGE_H
#define IDEMKEY_CLI_IMAGE_H

#include "libpq-fe.h"

/* The schema and the rows, as jsonb.  PQclear() frees it. */
typedef PGresult Image;

/* Runs a trial again from its starting state, to make a twin (see image.c) */
typedef void (*Repeat)(void *trial);

extern Image *image_take(bool with_rows);

/*
 * Describe how two images differ, or return NULL if they do not.  Frees
 * "actual".  Rows are compared only if "repeat" is given, and calling that may
 * leave the database in any state.
 */
extern char *image_compare(const Image *expected, Image *actual, Repeat repeat,
						   void *trial);

/*
 * Advance every sequence.  A Repeat calls this first, so that its ids differ.
 */
extern void image_shift_sequences(void);

#endif /* IDEMKEY_CLI_IMAGE_H */
