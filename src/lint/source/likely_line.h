/*
 * likely_line.h
 *		Guessing which line of a program sent a statement.
 */
#ifndef IDEMKEY_LIKELY_LINE_H
#define IDEMKEY_LIKELY_LINE_H

#include "lint/source/text.h"

typedef struct WordIndex WordIndex;

extern WordIndex *word_index_create(const Text *program);

/* Return the offset at which the line starts, or 0 if no line is likely. */
extern int likely_line(WordIndex *index, const char *statement);

#endif /* IDEMKEY_LIKELY_LINE_H */
