/*
 * scope.h
 *		What the names in one level of a raw query stand for.
 */
#ifndef IDEMKEY_SCOPE_H
#define IDEMKEY_SCOPE_H

#include "lint/schema/model.h"

/* An item of a FROM list, or the table that is written */
typedef struct Source
{
	const char *alias;
	Table *table;	/* NULL for a subquery, a WITH query or a function */
	Node *subquery; /* NULL for a table or a function */
	bool few;		/* see reach.c */
} Source;

typedef struct Scope
{
	Model *model;
	const struct Scope *outer;
	List *ctes;
	List *sources;	  /* the written table, if any, is first */
	List *conditions; /* of WHERE and of joins */
} Scope;

/* scope.c */
extern bool is_query(const Node *node);
extern RangeVar *written_relation(const Node *statement);
extern Scope scope_open(Model *model, const Scope *outer, Node *query);
extern const char *reference_name(const ColumnRef *reference);
extern const char *reference_qualifier(const ColumnRef *reference);
extern Source *scope_resolve(const Scope *scope, const ColumnRef *reference);

/* reach.c */
extern void scope_narrow(Scope *scope, bool by_index);
extern bool stops_early(const Scope *scope, const Node *query);

#endif /* IDEMKEY_SCOPE_H */
