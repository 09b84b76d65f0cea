/*
 * places.h
 *		From a byte offset in a file to its line and column.
 */
#ifndef IDEMKEY_PLACES_H
#define IDEMKEY_PLACES_H

#include "lint/source/script.h"
#include "lint/source/text.h"

typedef struct Places Places;

extern Places *places_create(const Text *file);

/* Return the place of an offset in the file, or in a Text derived from it. */
extern Place places_find(Places *places, const Text *text, int offset);

#endif /* IDEMKEY_PLACES_H */
