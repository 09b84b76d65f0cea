/*
 * literal.h
 *		SQL that is written inside string constants.
 */
#ifndef IDEMKEY_LITERAL_H
#define IDEMKEY_LITERAL_H

#include "lint/source/lexer.h"

/* Deepest nesting of bodies that we read.  Each level copies the text. */
#define MAX_BODY_LEVEL 16

/* The value of a string token, or NULL if it is not valid */
extern Text *literal_text(const Text *source, Token token);

/* The value of an expression made only of constants, or else NULL */
extern Text *literal_evaluate(const Text *source, Span expression);

#endif /* IDEMKEY_LITERAL_H */
