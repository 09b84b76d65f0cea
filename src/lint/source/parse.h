/*
 * parse.h
 *		The server's parser, with its errors as results.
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
	Node *tree; /* NULL if there was nothing to parse */
	const char *message;
	int offset;		  /* of what the message is about */
	bool lacks_alias; /* the error is one only before PostgreSQL 16 */
} Parsed;

extern Parsed parse_string(const char *string, RawParseMode mode);

/* The same, but coping with stand-ins and with great length or depth */
extern Parsed parse_text(const Text *text, RawParseMode mode);

/* The text with an alias for the subquery that starts at the offset */
extern Text *parse_add_alias(const Text *text, int offset);

extern List *parse_long_names(const Text *text);
extern DefElem *find_option(const List *options, const char *name);

#endif /* IDEMKEY_PARSE_H */
