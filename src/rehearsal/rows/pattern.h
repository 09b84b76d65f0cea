/*
 * pattern.h
 *		Making up a string that matches a pattern.
 */
#ifndef IDEMKEY_ROWS_PATTERN_H
#define IDEMKEY_ROWS_PATTERN_H

/* Each variant gives another string, as far as the pattern allows. */
extern char *match_for_regex(const char *pattern, int variant);
extern char *match_for_like(const char *pattern, int variant);

#endif /* IDEMKEY_ROWS_PATTERN_H */
