/*
 * term.h
 *		Terms: expressions in one small form, whether they came from a
 *		statement or from the catalog.
 *
 * We cannot use the server's parse analysis, because it needs the objects to
 * exist and can run users' functions.
 */
#ifndef IDEMKEY_MODEL_TERM_H
#define IDEMKEY_MODEL_TERM_H

#include "lint/model/model.h"

typedef enum TermKind
{
	TERM_NULL,
	TERM_CONSTANT, /* text is its value */
	TERM_COLUMN,   /* object is the Column */
	TERM_AND,
	TERM_OR,
	TERM_NOT,
	TERM_IS_NULL,
	TERM_OPERATOR, /* text is its name; it has two arguments */
	TERM_CALL,	   /* text is its name; object is the Routine, or NULL */
	TERM_OTHER	   /* object is a type or sequence that it names, if any */
} TermKind;

struct Term
{
	TermKind kind;
	char volatility; /* of a built-in function; zero for any other */
	const char *text;
	Object *object;
	List *arguments;
};

extern Term *term_make(TermKind kind, const char *text, List *arguments);
extern Term *term_of_column(Column *column);
extern Term *term_not_null(Column *column);
extern const char *constant_text(const Node *raw);
extern Term *term_from_raw(Model *model, Table *table, Node *raw);
extern Term *term_null_test(Term *value, bool is_row, bool is_null);
extern bool terms_alike(const List *a, const List *b);
extern Term *term_keep(Model *model, const Term *term);
extern List *term_objects(const Term *term, ObjectType kind, List *found);
extern void term_depend(Model *model, Object *user, const Term *term);

#endif /* IDEMKEY_MODEL_TERM_H */
