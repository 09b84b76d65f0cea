/*
 * statement.c
 *		Parsing a statement and any body in it, and passing them to the
 *		visitor.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "lint/source/conditions.h"
#include "lint/source/literal.h"
#include "lint/source/split.h"
#include "lint/source/statement.h"

#define MAX_ALIASES 16

/* Pass a parse result to the visitor, or collect its tree, as the mode says. */
static void
report(const Reader *reader, const Text *text, Parsed parsed)
{
	SourceStatement statement = reader->inherited;

	if (reader->mode == READ_FOR_TREES && parsed.tree)
		*reader->trees = lappend(*reader->trees, parsed.tree);
	if (reader->mode == READ_FOR_TREES ||
		(reader->mode == READ_FOR_ERRORS && parsed.kind != SOURCE_ERROR) ||
		(!parsed.tree && !parsed.message))
		return;

	statement.kind = parsed.kind;
	if (reader->level == 0)
		statement.first_line = places_find(reader->comments->places, text,
										   parsed.tree ? parsed.offset : 0)
								   .line;
	statement.place =
		places_find(reader->comments->places, text, parsed.offset);
	statement.tree = parsed.tree;
	statement.text = parsed.tree ? text->data : "";
	statement.message = parsed.message;
	if (parsed.tree && text->length >= NAMEDATALEN)
		statement.truncated_names = parse_long_names(text);
	reader->visit(&statement, reader->arg);
}

/* Tell the visitor that the SQL at an offset cannot be analysed, and why. */
void
read_opaque(const Reader *reader, const Text *text, int offset,
			const char *message)
{
	report(reader, text, (Parsed){SOURCE_OPAQUE, NULL, message, offset});
}

/*
 * Parse a statement, adding an alias to any subquery that lacks one.
 * PostgreSQL 16 made the alias optional, and the server that lints may be older
 * than the one that will run the file.
 */
static Parsed
parse_mending(const Reader *reader, const Text **text, RawParseMode mode)
{
	Parsed parsed = parse_text(*text, mode);

	if (parsed.lacks_alias)
		read_opaque(reader, *text, parsed.offset,
					"a subquery with no alias fails before PostgreSQL 16, and "
					"was checked as if it had one");
	for (int i = 0; i < MAX_ALIASES && parsed.lacks_alias; i++)
	{
		*text = parse_add_alias(*text, parsed.offset);
		parsed = parse_text(*text, mode);
	}
	return parsed;
}

/*
 * Create a context to reset after each statement of a body, since a body may be
 * as long as a file.
 */
static MemoryContext
create_scratch(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "idemkey body",
								 ALLOCSET_DEFAULT_SIZES);
}

/* Return the Ignores of an Extent, followed by the inherited ones. */
static List *
ignores_of(const Reader *reader, List *inherited, const Text *text,
		   Extent extent)
{
	return comments_ignores(reader->comments, inherited, text, extent.lead,
							extent.span, reader->level);
}

/* Split a text into statements, and read each of them. */
void
read_statements(const Reader *reader, const Text *text)
{
	Splitter splitter = {lexer_over(text, text_span(text))};
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext scratch = create_scratch();
	Piece piece;

	while ((piece = split_next(&splitter)).kind != PIECE_END)
	{
		Reader inner = *reader;
		Extent extent = {piece.lead, {piece.span.start, piece.stop}};

		if (reader->mode != READ_FOR_TREES)
			MemoryContextSwitchTo(scratch);
		if (reader->level > 0)
			inner.inherited.ignores =
				ignores_of(reader, reader->inherited.ignores, text, extent);
		read_statement(&inner, text_slice(text, piece.span));
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

/* Read the SQL that an EXECUTE runs, or report it as opaque if not constant. */
static void
read_dynamic(const Reader *reader, const Text *body, const Fragment *fragment)
{
	const Text *sql = literal_evaluate(body, fragment->span);
	Reader inner = *reader;

	inner.level++;
	if (sql)
		read_statements(&inner, sql);
	else
		read_opaque(reader, body, fragment->statement->span.start,
					"EXECUTE runs SQL that is only known at run time");
}

/*
 * Return the SQL that PL/pgSQL would send for a fragment: INTO is blanked out
 * and PERFORM becomes SELECT.  Offsets do not change.
 */
static Text *
fragment_text(const Text *body, const Fragment *fragment)
{
	Text *text = text_slice(body, fragment->span);
	Span into = fragment->into;

	if (into.end > into.start)
		memset(text->buffer.data + into.start - fragment->span.start, ' ',
			   into.end - into.start);
	if (fragment->kind == FRAGMENT_PERFORM)
		memcpy(text->buffer.data, "SELECT ", sizeof("PERFORM") - 1);
	return text;
}

static void read_body_of(const Reader *reader, const Text *text, Node *tree);

/* Parse one fragment of a PL/pgSQL body, and visit it and any body in it. */
static Parsed
read_fragment(const Reader *reader, const Text *body, const Fragment *fragment)
{
	FragmentKind kind = fragment->kind;
	bool is_sql = kind == FRAGMENT_STATEMENT || kind == FRAGMENT_PERFORM;
	bool wants_all = reader->mode == READ_FOR_TREES && kind != FRAGMENT_TYPE;
	RawParseMode mode = is_sql					? RAW_PARSE_DEFAULT
						: kind == FRAGMENT_TYPE ? RAW_PARSE_TYPE_NAME
												: RAW_PARSE_PLPGSQL_EXPR;
	const Text *text;
	Parsed parsed;

	if (kind == FRAGMENT_TARGET && !wants_all)
		return (Parsed){0};
	text = fragment_text(body, fragment);
	parsed = parse_mending(reader, &text, mode);

	if (is_sql || kind == FRAGMENT_VALUE || wants_all || parsed.message)
		report(reader, text, parsed);
	if (parsed.tree && is_sql)
		read_body_of(reader, text, parsed.tree);
	if (parsed.tree && kind == FRAGMENT_DYNAMIC)
		read_dynamic(reader, body, fragment);
	return parsed;
}

/* Give each Compound its parents' handlers and ignores as well as its own. */
static void
complete_compounds(const Reader *reader, const Text *body, List *compounds)
{
	foreach_ptr (Compound, compound, compounds)
	{
		Compound *parent = compound->parent;
		List *handled =
			parent ? parent->all_handled : reader->inherited.handled;
		List *ignores = parent ? parent->ignores : reader->inherited.ignores;

		compound->all_handled =
			compound->handled ? list_concat_copy(compound->handled, handled)
							  : handled;
		ignores = ignores_of(reader, ignores, body, compound->head);
		compound->ignores = ignores_of(reader, ignores, body, compound->tail);
	}
}

/* Return a Reader with a fragment's ignores, handlers, loop and conditions. */
static Reader
reader_for_fragment(const Reader *reader, const Text *body,
					const Fragment *fragment)
{
	Reader inner = *reader;
	SourceStatement *inherited = &inner.inherited;

	inherited->ignores = ignores_of(reader, fragment->compound->ignores, body,
									*fragment->statement);
	inherited->handled = fragment->compound->all_handled;
	inherited->loop = Max(inherited->loop, fragment->compound->loop);
	if (reader->mode == READ_TO_RUN && fragment->kind <= FRAGMENT_DYNAMIC)
		inherited->conditions =
			branch_conditions(inherited->conditions, body, fragment->branch);
	return inner;
}

/*
 * Read each fragment of a PL/pgSQL body, and report any error in its outline.
 */
static void
read_plpgsql(const Reader *reader, const Text *body)
{
	Outline outline = plpgsql_outline(body);
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext scratch = create_scratch();
	bool failed = false;

	complete_compounds(reader, body, outline.compounds);
	foreach_ptr (Fragment, fragment, outline.fragments)
	{
		Reader inner;
		Parsed parsed;

		if (reader->mode != READ_FOR_TREES)
			MemoryContextSwitchTo(scratch);
		inner = reader_for_fragment(reader, body, fragment);
		parsed = read_fragment(&inner, body, fragment);
		MemoryContextSwitchTo(outer);

		failed |= parsed.kind == SOURCE_ERROR;
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);

	/*
	 * A missing semicolon or THEN breaks both one statement and the body's
	 * block structure.  If a statement failed to parse, that error is enough.
	 */
	if (!failed)
		report(reader, body, outline.error);
}

/* Read a body in SQL or PL/pgSQL, and skip one in any other language. */
static void
read_body(const Reader *reader, const char *language, const Text *body)
{
	check_stack_depth();
	if (reader->level > MAX_BODY_LEVEL)
		read_opaque(reader, body, 0, "body is within too many others to check");
	else if (pg_strcasecmp(language, "plpgsql") == 0)
		read_plpgsql(reader, body);
	else if (pg_strcasecmp(language, "sql") == 0)
		read_statements(reader, body);
}

/*
 * Return the unquoted body of an AS option, whose location is that of the
 * string or of the AS before it.
 */
static const Text *
find_body(const Text *text, const DefElem *option)
{
	Lexer lexer = lexer_over(text, (Span){option->location, text->length});
	Token token = lexer_next(&lexer);

	if (token_is(token, "as"))
		token = lexer_next(&lexer);
	return token.kind == TOKEN_STRING ? literal_text(text, token) : NULL;
}

/* Read the body of a DO block, or report it as opaque. */
static void
read_do_block(Reader *reader, const Text *text, List *options)
{
	DefElem *language = find_option(options, "language");
	DefElem *code = find_option(options, "as");
	const Text *body = code ? find_body(text, code) : NULL;

	reader->inherited.nested = true;
	if (language && strcmp(strVal(language->arg), "plpgsql") != 0)
		read_opaque(
			reader, text, 0,
			psprintf("DO block is in language \"%s\"", strVal(language->arg)));
	else if (body)
		read_body(reader, "plpgsql", body);
	else if (code)
		read_opaque(reader, text, 0, HIDDEN_BY_PLACEHOLDER);
}

/* Report the syntax errors in the body of a CREATE FUNCTION. */
static void
check_function(Reader *reader, const Text *text, List *options)
{
	DefElem *language = find_option(options, "language");
	DefElem *code = find_option(options, "as");
	const Text *body = code && language ? find_body(text, code) : NULL;

	reader->mode = READ_FOR_ERRORS;
	if (body)
		read_body(reader, strVal(language->arg), body);
}

/* Read the statement's body, if it is a DO block or a CREATE FUNCTION. */
static void
read_body_of(const Reader *reader, const Text *text, Node *tree)
{
	Reader inner = *reader;

	inner.level++;
	if (IsA(tree, DoStmt))
		read_do_block(&inner, text, ((DoStmt *) tree)->args);
	else if (IsA(tree, CreateFunctionStmt) && reader->mode != READ_FOR_TREES)
		check_function(&inner, text, ((CreateFunctionStmt *) tree)->options);
}

/* Parse one statement, and visit it and then any body in it. */
void
read_statement(const Reader *reader, const Text *statement)
{
	Parsed parsed = parse_mending(reader, &statement, RAW_PARSE_DEFAULT);

	report(reader, statement, parsed);
	if (parsed.tree)
		read_body_of(reader, statement, parsed.tree);
}

List *
body_trees(const char *language, const char *body)
{
	List *trees = NIL;
	Comments none = {0};
	Reader reader = {READ_FOR_TREES, .trees = &trees, .comments = &none};

	read_body(&reader, language, text_of_file(body, strlen(body)));
	return trees;
}
