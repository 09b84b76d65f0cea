/*
 * bound.h
 *		Writing a statement's bound values into its text.
 */
#ifndef IDEMKEY_TRANSCRIPT_BOUND_H
#define IDEMKEY_TRANSCRIPT_BOUND_H

#include "nodes/params.h"

#include "lint/source/text.h"

/*
 * Return one statement of a query, with a literal for each parameter, and
 * without its semicolon or the comments around it.  "values" may be NULL.
 */
extern char *statement_with_values(const char *query, Span span,
								   ParamListInfo values);

#endif /* IDEMKEY_TRANSCRIPT_BOUND_H */
