/*
 * values.h
 *		Keeping the parse tree of a very long statement small.
 */
#ifndef IDEMKEY_VALUES_H
#define IDEMKEY_VALUES_H

#include "lint/source/text.h"

/* Return the string to parse for this text, or NULL if it is too large. */
extern const char *values_shorten(const Text *text);

#endif /* IDEMKEY_VALUES_H */
