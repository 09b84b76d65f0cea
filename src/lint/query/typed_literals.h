/*
 * typed_literals.h
 *		The string constants in a statement, with the types that they take on.
 */
#ifndef IDEMKEY_QUERY_TYPED_LITERALS_H
#define IDEMKEY_QUERY_TYPED_LITERALS_H

#include "lint/model/model.h"

/* What a constant is read as.  If both are NULL, it is no enum's label. */
typedef struct LiteralType
{
	const char *name;			/* of the type, or of its elements */
	const char *unknown_column; /* that it meets, whose type the model lacks */
} LiteralType;

typedef void (*LiteralVisitor)(const char *value, LiteralType type, void *arg);

extern void visit_typed_literals(Model *model, Node *statement,
								 LiteralVisitor visit, void *arg);

#endif /* IDEMKEY_QUERY_TYPED_LITERALS_H */
