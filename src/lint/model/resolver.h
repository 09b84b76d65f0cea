/*
 * resolver.h
 *		Resolving the table and column names in a raw parse tree.
 */
#ifndef IDEMKEY_MODEL_RESOLVER_H
#define IDEMKEY_MODEL_RESOLVER_H

#include "lint/model/model.h"

/* An item of a FROM list, or the table that a statement writes */
typedef struct FromItem
{
	const char *alias;
	RangeVar *relation; /* NULL for a subquery, a WITH query or a function */
	Table *table;		/* the relation in the model, if it was looked up */
	Node *subquery;		/* NULL for a table or a function */
	bool few;			/* are only a few rows used? See selectivity.c. */
} FromItem;

/* The names that one SELECT, INSERT, UPDATE, DELETE or MERGE can see */
typedef struct QueryLevel
{
	Model *model;					/* NULL if tables are not to be looked up */
	const struct QueryLevel *outer; /* the enclosing query, or NULL */
	List *ctes;
	List *items;	  /* the written table, if any, is first */
	List *conditions; /* of WHERE and of joins */
} QueryLevel;

extern bool is_query(const Node *node);
extern RangeVar *written_relation(const Node *statement);
extern List *query_ctes(const Node *statement);
extern QueryLevel level_open(Model *model, const QueryLevel *outer,
							 Node *query);
extern QueryLevel level_flattened(RangeVar *table, Node *tree);
extern Node *find_cte(const QueryLevel *level, const RangeVar *relation);
extern const char *reference_name(const ColumnRef *reference);
extern const char *reference_qualifier(const ColumnRef *reference);
extern FromItem *level_resolve(const QueryLevel *level,
							   const ColumnRef *reference);
extern Column *resolve_column(const QueryLevel *level,
							  const ColumnRef *reference);
extern List *expand_star(const QueryLevel *level, const ColumnRef *star,
						 bool *more);
extern List *visible_tables(const QueryLevel *level, const char *qualifier);

#endif /* IDEMKEY_MODEL_RESOLVER_H */
