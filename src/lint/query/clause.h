/*
 * clause.h
 *		Helpers for inspecting expressions in raw parse trees.
 *
 * Each function accepts any node, or NULL.  Those that return a string look
 * through casts, and return NULL for a node of another kind.
 */
#ifndef IDEMKEY_QUERY_CLAUSE_H
#define IDEMKEY_QUERY_CLAUSE_H

extern Node *clause_bare(Node *node);
extern Node *clause_uncoalesced(Node *node);
extern const char *range_alias(const RangeVar *range);
extern const char *clause_column(Node *node);
extern const char *clause_qualifier(Node *node);
extern const char *clause_operator(Node *node);
extern const char *clause_function(Node *node);

extern bool clause_is_null(Node *node);
extern double clause_number(Node *node);
extern bool clause_reads_clock(Node *node);
extern bool clause_reads_table(Node *node, const char *name);

extern List *clause_collect(Node *node, NodeTag tag);
extern List *clause_conjuncts(Node *node);
extern List *clause_concatenated(Node *node);

extern bool constants_equal(const char *a, const char *b);
extern bool word_among(const char *word, const char *words);

#endif /* IDEMKEY_QUERY_CLAUSE_H */
