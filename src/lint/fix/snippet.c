/*
 * snippet.c
 *		Ranges of a statement's tokens, for quoting parts of it in a fix.
 *
 * A raw parse tree cannot be turned back into SQL, and records at most where a
 * part begins.  So we scan the statement again, and cut it between tokens.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/guc.h"

#include "lint/fix/snippet.h"

typedef struct SnippetToken
{
	int start;
	int length;
	int depth; /* number of brackets around it */
} SnippetToken;

/* Scan a statement.  It must have parsed, or the scanner may raise an error. */
Snippet
snippet_of(const char *statement)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner =
		scanner_init(statement, &extra, &ScanKeywords, ScanKeywordTokens);
	StringInfo tokens = makeStringInfo();
	core_YYSTYPE value;
	int level = NewGUCNestLevel();
	int depth = 0;
	int start;
	int code;

	/* Scan as it was parsed, and with no notices of truncated names. */
	extra.standard_conforming_strings = true;
	extra.backslash_quote = BACKSLASH_QUOTE_ON;
	set_config_option("client_min_messages", "error", PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	while ((code = core_yylex(&value, &start, scanner)) != 0)
	{
		/* The scanner ends the current token with a NUL in its own buffer. */
		SnippetToken token = {start, (int) strlen(extra.scanbuf + start),
							  depth};

		CHECK_FOR_INTERRUPTS();
		if (code == '(' || code == '[')
			depth++;
		else if (code == ')' || code == ']')
			token.depth = --depth;
		appendBinaryStringInfo(tokens, (char *) &token, sizeof(token));
	}
	scanner_finish(scanner);
	AtEOXact_GUC(true, level);

	return (Snippet){statement, (SnippetToken *) tokens->data,
					 tokens->len / (int) sizeof(SnippetToken)};
}

/* Is this keyword or punctuation at the position? */
bool
snippet_has(Snippet snippet, int position, const char *word)
{
	return position < snippet.count &&
		   snippet.tokens[position].length == (int) strlen(word) &&
		   pg_strncasecmp(snippet.text + snippet.tokens[position].start, word,
						  strlen(word)) == 0;
}

/* Find the first position of a word, not counting those inside brackets. */
int
snippet_find(Snippet snippet, const char *word)
{
	for (int i = 0; i < snippet.count; i++)
		if (snippet.tokens[i].depth == snippet.tokens[0].depth &&
			snippet_has(snippet, i, word))
			return i;
	return snippet.count;
}

/* Convert a parse node's location to a position. */
int
snippet_position(Snippet snippet, int location)
{
	int position = 0;

	while (position < snippet.count &&
		   snippet.tokens[position].start < location)
		position++;
	return position;
}

/*
 * Return the position after the table name that starts at a location, allowing
 * for forms like "ONLY (s.t)".
 */
int
snippet_name_end(Snippet snippet, int location)
{
	int end = snippet_position(snippet, location) + 1;

	while (snippet_has(snippet, end, "."))
		end += 2;
	if (snippet_has(snippet, end, "*") || snippet_has(snippet, end, ")"))
		end++;
	return end;
}

/* Return the tokens before a position. */
Snippet
snippet_before(Snippet snippet, int position)
{
	snippet.count = Min(position, snippet.count);
	return snippet;
}

/* Return the tokens from a position on. */
Snippet
snippet_from(Snippet snippet, int position)
{
	position = Min(position, snippet.count);
	snippet.tokens += position;
	snippet.count -= position;
	return snippet;
}

/*
 * Return the tokens after a word, or none if snippet_find() does not find it.
 */
Snippet
snippet_after(Snippet snippet, const char *word)
{
	return snippet_from(snippet, snippet_find(snippet, word) + 1);
}

/* What is inside the snippet's first pair of parentheses */
Snippet
snippet_in_parentheses(Snippet snippet)
{
	int open = snippet_find(snippet, "(");

	return snippet_from(snippet_before(snippet, snippet_find(snippet, ")")),
						open + 1);
}

/* Return the snippet's text on one line, without its comments. */
char *
snippet_sql(Snippet snippet)
{
	StringInfo sql = makeStringInfo();

	for (int i = 0; i < snippet.count; i++)
	{
		const SnippetToken *token = &snippet.tokens[i];

		if (i > 0 && token->start > token[-1].start + token[-1].length)
			appendStringInfoChar(sql, ' ');
		appendBinaryStringInfo(sql, snippet.text + token->start, token->length);
	}
	return sql->data;
}
