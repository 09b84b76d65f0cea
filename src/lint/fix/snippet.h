/*
 * snippet.h
 *		Ranges of a statement's tokens, for quoting parts of it in a fix.
 */
#ifndef IDEMKEY_FIX_SNIPPET_H
#define IDEMKEY_FIX_SNIPPET_H

typedef struct Snippet
{
	const char *text; /* the whole statement */
	const struct SnippetToken *tokens;
	int count;
} Snippet;

extern Snippet snippet_of(const char *statement);

/* A position is an index into the tokens.  "Not found" is snippet.count. */
extern bool snippet_has(Snippet snippet, int position, const char *word);
extern int snippet_find(Snippet snippet, const char *word);
extern int snippet_position(Snippet snippet, int location);
extern int snippet_name_end(Snippet snippet, int location);

extern Snippet snippet_before(Snippet snippet, int position);
extern Snippet snippet_from(Snippet snippet, int position);
extern Snippet snippet_after(Snippet snippet, const char *word);
extern Snippet snippet_in_parentheses(Snippet snippet);

extern char *snippet_sql(Snippet snippet);

#endif /* IDEMKEY_FIX_SNIPPET_H */
