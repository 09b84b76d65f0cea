/*
 * parse.c
 *		Calling the server's raw parser, and returning its errors as values.
 *
 * The raw parser reads no catalog, and holds nothing but memory, so its errors
 * can be caught without a subtransaction.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "lint/source/lexer.h"
#include "lint/source/parse.h"
#include "lint/source/values.h"

#define MAX_MESSAGE 160
#define MAX_LONG_NAMES 16

/* Limit on calls of refit() for a statement, since each parses it again */
#define MAX_REFITS 100

/* Text that is shorter than this cannot make a tree that is too deep. */
#define MIN_DEEP_LENGTH 4096

/* The settings that the lexer reads, and the one that silences its notices */
typedef struct LexerSettings
{
	bool standard_strings;
	int backslash_quote;
	int client_min_messages;
} LexerSettings;

/*
 * Set the lexer's settings and return the old ones.  We assign the variables
 * directly, since the GUC machinery would cost more than most parses do.
 */
static LexerSettings
exchange_settings(LexerSettings settings)
{
	LexerSettings old = {standard_conforming_strings, backslash_quote,
						 client_min_messages};

	standard_conforming_strings = settings.standard_strings;
	backslash_quote = settings.backslash_quote;
	client_min_messages = settings.client_min_messages;
	return old;
}

/* In PG_CATCH: return the error if the text caused it, else rethrow it. */
static ErrorData *
take_error(MemoryContext context)
{
	int category = ERRCODE_TO_CATEGORY(geterrcode());
	ErrorData *error;

	if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
		category != ERRCODE_DATA_EXCEPTION &&
		category != ERRCODE_FEATURE_NOT_SUPPORTED &&
		category != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		PG_RE_THROW();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	return error;
}

/*
 * Shorten a syntax error, in which the server quotes the whole token.  An
 * unclosed string can be the rest of the file.
 */
static const char *
short_message(const char *message)
{
	int length = strcspn(message, "\r\n");

	if (length > MAX_MESSAGE || message[length] != '\0')
		message = psprintf("%.*s...\"",
						   pg_mbcliplen(message, length, MAX_MESSAGE), message);

	/* No-break and zero-width spaces, and the byte order mark */
	if (strstr(message, "\xC2\xA0") || strstr(message, "\xE2\x80\x8B") ||
		strstr(message, "\xEF\xBB\xBF"))
		return psprintf("%s, which has an invisible character in it", message);
	return message;
}

/*
 * Convert the parser's error to a Parsed, with its position as a byte offset.
 */
static Parsed
parse_failure(const char *string, const ErrorData *error)
{
	Parsed result = {SOURCE_ERROR};

	/* Bison calls it "memory exhausted" when its own stack is full. */
	if (error->sqlerrcode == ERRCODE_STATEMENT_TOO_COMPLEX ||
		strstr(error->message, _("memory exhausted")) == error->message)
		result.message = NESTED_TOO_DEEPLY;
	else
	{
		result.message = short_message(error->message);
		result.lacks_alias =
			strstr(error->message_id, "in FROM must have an alias") != NULL;
		if (error->cursorpos > 1)
			result.offset =
				pg_mbcharcliplen(string, strlen(string), error->cursorpos - 1);
	}
	return result;
}

/* Parse a string, and return the tree of its first statement, or the error. */
Parsed
parse_string(const char *string, RawParseMode mode)
{
	MemoryContext context = CurrentMemoryContext;
	LexerSettings session =
		exchange_settings((LexerSettings){true, BACKSLASH_QUOTE_ON, ERROR});
	ErrorData *volatile error = NULL;
	List *volatile trees = NIL;
	Node *tree;

	PG_TRY();
	{
		/*
		 * An outer error callback would treat the error's position as one in
		 * the caller's own query.
		 */
		error_context_stack = NULL;
		trees = raw_parser(string, mode);
		exchange_settings(session);
	}
	PG_CATCH();
	{
		exchange_settings(session);
		error = take_error(context);
	}
	PG_END_TRY();

	if (error)
		return parse_failure(string, error);
	tree = trees ? linitial(trees) : NULL;
	return (Parsed){SOURCE_STATEMENT, tree && IsA(tree, RawStmt)
										  ? ((RawStmt *) tree)->stmt
										  : tree};
}

/*
 * Is the tree too deep to walk safely?  A long chain such as 1 + 1 + ... needs
 * no stack to parse, but walking it recurses.  We test by copying the tree with
 * a quarter of the usual stack limit.  Copying visits every kind of node in
 * small frames, so success leaves enough room for our own walkers.
 */
static bool
is_too_deep(Node *tree)
{
	MemoryContext context = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(context, "idemkey depth", ALLOCSET_DEFAULT_SIZES);
	char *limit = psprintf("%d", Max(max_stack_depth / 4, 100));
	int level = NewGUCNestLevel();
	ErrorData *volatile error = NULL;

	set_config_option("max_stack_depth", limit, PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	PG_TRY();
	{
		MemoryContextSwitchTo(scratch);
		copyObjectImpl(tree);
		MemoryContextSwitchTo(context);
	}
	PG_CATCH();
	{
		error = take_error(context);
	}
	PG_END_TRY();
	AtEOXact_GUC(true, level);
	MemoryContextDelete(scratch);
	return error != NULL;
}

/*
 * Is the whole token a dummy, which replaces a placeholder that has no value?
 */
static bool
is_dummy(const Text *text, Token token)
{
	return token.kind == TOKEN_WORD && text_is_dummy(text, token.start) &&
		   text_is_dummy(text, token.end - 1);
}

/*
 * Overwrite a dummy with a string, a number or spaces, as "form" says.  The
 * length stays the same, so that no location moves.
 */
static void
respell(char *string, const Text *text, Token token, char form)
{
	char *chars = string + token.start;
	int length = token.end - token.start;

	memset(chars, ' ', length);
	if (form == '\'')
	{
		memcpy(chars, text->data + token.start, length);
		chars[length - 1] = form;
	}
	chars[0] = form;
}

/*
 * A dummy is an identifier, but its placeholder may stand for a number, a
 * string or nothing.  If the parser stopped at or just after a dummy, try
 * each of those, and update *parsed.  Returns true if the parser then stopped
 * at a later error, so that the caller should try again.
 */
static bool
refit(char *string, const Text *text, RawParseMode mode, Parsed *parsed)
{
	Lexer lexer = {string, 0, text->length};
	Token previous = {0};
	Token token;
	bool at_fault;
	Token suspect;

	while ((token = lexer_next(&lexer)).end <= parsed->offset &&
		   token.kind != TOKEN_END)
		previous = token;
	at_fault = is_dummy(text, token);
	suspect = at_fault ? token : previous;
	if (!is_dummy(text, suspect))
		return false;

	for (const char *form = at_fault ? "1' " : " "; *form; form++)
	{
		Parsed again;

		respell(string, text, suspect, *form);
		again = parse_string(string, mode);
		if (again.tree || (at_fault && again.offset > token.end))
		{
			*parsed = again;
			return !again.tree;
		}
	}

	/*
	 * No form helped, so we cannot analyse the statement.  But keep an error at
	 * a word after the dummy, which is wrong whatever the value is.
	 */
	if (at_fault || token.kind != TOKEN_WORD)
		*parsed =
			(Parsed){SOURCE_OPAQUE, NULL, HIDDEN_BY_PLACEHOLDER, suspect.start};
	return false;
}

Parsed
parse_text(const Text *text, RawParseMode mode)
{
	const char *string = values_shorten(text);
	Parsed parsed;

	if (!string)
		return (Parsed){SOURCE_OPAQUE, NULL, "statement is too large to check"};
	parsed = parse_string(string, mode);

	if (parsed.kind == SOURCE_ERROR && strstr(string, "__"))
	{
		char *copy = pstrdup(string);

		for (int i = 0; refit(copy, text, mode, &parsed); i++)
			if (i == MAX_REFITS)
				return (Parsed){SOURCE_OPAQUE, NULL, HIDDEN_BY_PLACEHOLDER};
	}

	if (parsed.tree && text->length >= MIN_DEEP_LENGTH &&
		is_too_deep(parsed.tree))
		return (Parsed){SOURCE_ERROR, NULL, NESTED_TOO_DEEPLY};
	return parsed;
}

Text *
parse_add_alias(const Text *text, int offset)
{
	Lexer lexer = lexer_over(text, (Span){offset, text->length});
	const char *alias = psprintf(" AS subquery_%d ", offset);
	Text *result = text_derive(text);
	int depth = 0;
	Token token;

	do
	{
		token = lexer_next(&lexer);
		depth += token_nesting(token);
	} while (depth > 0 && token.kind != TOKEN_END);

	text_copy(result, 0, token.end);
	text_append(result, alias, strlen(alias), token.end, RUN_REPLACED);
	text_copy(result, token.end, text->length);
	return result;
}

/* Is any part of the token a dummy? */
static bool
has_dummy(const Text *text, Token token)
{
	for (int i = token.start; i < token.end; i++)
		if (text->data[i] == '_' && text_is_dummy(text, i))
			return true;
	return false;
}

static bool
has_name(List *names, const char *name)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

/* The names that the server would truncate, as C strings */
List *
parse_long_names(const Text *text)
{
	Lexer lexer = lexer_over(text, text_span(text));
	List *names = NIL;
	Token token;

	while ((token = lexer_next(&lexer)).kind != TOKEN_END &&
		   list_length(names) < MAX_LONG_NAMES)
		if (token.end - token.start >= NAMEDATALEN && token_is_name(token) &&
			!has_dummy(text, token))
		{
			char *name = token_name(token);

			if (strlen(name) >= NAMEDATALEN && !has_name(names, name))
				names = lappend(names, name);
			else
				pfree(name);
		}
	return names;
}

/* Return the DefElem of this name in a list, or NULL. */
DefElem *
find_option(const List *options, const char *name)
{
	foreach_ptr (DefElem, option, options)
		if (strcmp(option->defname, name) == 0)
			return option;
	return NULL;
}
