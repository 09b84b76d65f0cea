/*
 * volatility.h
 *		The volatility of expressions, as the planner would judge it.
 */
#ifndef IDEMKEY_MODEL_VOLATILITY_H
#define IDEMKEY_MODEL_VOLATILITY_H

#include "lint/model/model.h"

extern char builtin_volatility(const List *name, int narguments);
extern Node *inlined_body(const List *trees);
extern char term_volatility(Model *model, const Term *term,
							const char **unknown);
extern char expression_volatility(Model *model, Node *raw_expression);

#endif /* IDEMKEY_MODEL_VOLATILITY_H */
