/*
 * parse.h
 *		Calling the server's raw parser, and returning its errors as values.
 */
#ifndef IDEMKEY_PARSE_H
#define IDEMKEY_PARSE_H

#include "parser/parser.h"

#include "lint/source/script.h"
#include "lint/source/text.h"

#define NESTED_TOO_DEEPLY                                                      \
	"statement is nested too deeply for the server's stack"

#define HIDDEN_BY_PLACEHOLDER                                                  \
	"statement cannot be read without a value for its placeholder"

typedef struct Parsed
{
	SourceKind kind;
	Node *tree; /* NULL if the text is empty, invalid or unreadable */
	const char *message;
	int offset;		  /* where in the text the error is */
	bool lacks_alias; /* is it "subquery in FROM must have an alias"? */
} Parsed;

extern Parsed parse_string(const char *string, RawParseMode mode);

/*
 * Like parse_string(), but handles dummies for placeholders, and statements
 * that are very long or very deeply nested.
 */
extern Parsed parse_text(const Text *text, RawParseMode mode);

/* Return the text with an alias added to the subquery that starts at offset. */
extern Text *parse_add_alias(const Text *text, int offset);

extern List *parse_long_names(const Text *text);
extern DefElem *find_option(const List *options, const char *name);

#endif /* IDEMKEY_PARSE_H */
