/*
 * typed_literals.h
 *		Finding a statement's string constants, and the type of each.
 */
#ifndef IDEMKEY_QUERY_TYPED_LITERALS_H
#define IDEMKEY_QUERY_TYPED_LITERALS_H

#include "lint/model/model.h"

/* A constant's type.  If both fields are NULL, it cannot be an enum label. */
typedef struct LiteralType
{
	const char *name;			/* of the type, or of its elements */
	const char *unknown_column; /* its column, if that has no known type */
} LiteralType;

typedef void (*LiteralVisitor)(const char *value, LiteralType type, void *arg);

extern void visit_typed_literals(Model *model, Node *statement,
								 LiteralVisitor visit, void *arg);

#endif /* IDEMKEY_QUERY_TYPED_LITERALS_H */
