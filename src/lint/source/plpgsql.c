/*
 * plpgsql.c
 *		The outline of a PL/pgSQL body: each fragment of SQL in it, with the
 *		blocks and conditions that enclose the fragment.
 *
 * PL/pgSQL's own compiler looks up every type and table that a declaration
 * names, so it cannot read a migration that has not run.  We parse its grammar
 * by recursive descent, and leave the SQL as spans for the server's parser.
 *
 * After an error the cursor stays at the end of the text.  So every loop ends
 * and every function returns without having to check for errors.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/source/cursor.h"
#include "lint/source/plpgsql.h"
#include "lint/source/split.h"

#define MAX_NESTING 1000

/* Most exits from one statement that become conditions on those after it */
#define MAX_EXITS 8

#define SHORT_RANGE_BOUNDS "0 1 2 3 4 5 6 7 8 9 10"

/* A RETURN, EXIT or CONTINUE, and the branch that reaches it */
typedef struct Exit
{
	Branch *branch;
	bool is_return; /* a RETURN also leaves enclosing loops */
} Exit;

typedef struct Parser
{
	Cursor cursor;
	Outline outline;
	Extent *statement;
	Compound *compound;
	Branch *branch;
	List *exits;
	int nesting;
	bool raised; /* the last statement raised an error */
} Parser;

static void parse_statements(Parser *parser);

/*
 * Consume the current token if it is one of the words, and say whether it was.
 */
static bool
accept_word(Parser *parser, const char *words)
{
	return cursor_accept(&parser->cursor, words);
}

/* Consume one of the words, or else record a syntax error. */
static void
expect(Parser *parser, const char *words)
{
	cursor_expect(&parser->cursor, words);
}

/* Is the current token one of the words, which are separated by spaces? */
static bool
at(const Parser *parser, const char *words)
{
	return token_is_any(parser->cursor.token, words);
}

/* Return an empty Extent at the current token. */
static Extent
extent_from_here(const Parser *parser)
{
	int start = parser->cursor.token.start;

	return (Extent){parser->cursor.previous.end, {start, start}};
}

/* End an Extent after the last token that was consumed. */
static void
end_extent(const Parser *parser, Extent *extent)
{
	extent->span.end = Max(parser->cursor.previous.end, extent->span.start);
}

static void
begin_statement(Parser *parser)
{
	parser->statement = palloc(sizeof(Extent));
	*parser->statement = extent_from_here(parser);
}

/* Make a Fragment of a span.  After an error it is left out of the outline. */
static Fragment *
add_fragment(Parser *parser, FragmentKind kind, Span span)
{
	Fragment *fragment = palloc(sizeof(Fragment));

	*fragment =
		(Fragment){kind, span, .statement = parser->statement,
				   .compound = parser->compound, .branch = parser->branch};
	if (!parser->cursor.error.message)
		parser->outline.fragments =
			lappend(parser->outline.fragments, fragment);
	return fragment;
}

/* Take the text up to one of the words, or else to a semicolon. */
static Fragment *
take(Parser *parser, FragmentKind kind, const char *stops)
{
	return add_fragment(parser, kind,
						cursor_take_until(&parser->cursor, stops));
}

/* Add a condition on what follows.  The caller restores parser->branch. */
static Branch *
push_branch(Parser *parser, BranchKind kind, Fragment *test)
{
	Branch *branch = palloc(sizeof(Branch));

	*branch = (Branch){kind, parser->branch, test};
	return parser->branch = branch;
}

/* Begin a Compound, whose head is the current statement as read so far. */
static Compound *
open_compound(Parser *parser, Looping loop)
{
	Compound *compound = palloc0(sizeof(Compound));

	end_extent(parser, parser->statement);
	compound->parent = parser->compound;
	compound->head = *parser->statement;
	compound->loop =
		compound->parent ? Max(loop, compound->parent->loop) : loop;
	parser->outline.compounds = lappend(parser->outline.compounds, compound);
	return parser->compound = compound;
}

/* Parse END, then "word" if it is not NULL, then an optional repeated label. */
static void
close_compound(Parser *parser, const char *word, const char *label)
{
	Compound *compound = parser->compound;
	Token token;

	compound->tail = extent_from_here(parser);
	compound->tail.lead = compound->tail.span.start;
	expect(parser, "end");
	if (word)
		expect(parser, word);
	token = parser->cursor.token;
	if (label && token_is_name(token) && strcmp(token_name(token), label) == 0)
		cursor_advance(&parser->cursor);
	end_extent(parser, &compound->tail);
	parser->compound = compound->parent;
}

/* Parse expressions separated by commas.  Each ends at one of "stops". */
static void
parse_expressions(Parser *parser, const char *stops)
{
	do
		take(parser, FRAGMENT_EXPRESSION, stops);
	while (accept_word(parser, ","));
}

/* Parse the variables that are assigned to, separated by commas. */
static void
parse_targets(Parser *parser)
{
	do
		add_fragment(parser, FRAGMENT_TARGET,
					 cursor_take_variable(&parser->cursor));
	while (accept_word(parser, ","));
}

/* Parse what follows EXECUTE, and return the expression that gives the SQL. */
static Fragment *
parse_dynamic(Parser *parser)
{
	Fragment *fragment = take(parser, FRAGMENT_DYNAMIC, "into using loop");

	while (at(parser, "into using"))
		if (accept_word(parser, "using"))
			parse_expressions(parser, ", into loop");
		else
		{
			expect(parser, "into");
			accept_word(parser, "strict");
			parse_targets(parser);
		}
	return fragment;
}

/* Parse a query, or EXECUTE and its expression. */
static Fragment *
parse_query(Parser *parser, const char *stops)
{
	if (accept_word(parser, "execute"))
		return parse_dynamic(parser);
	return take(parser, FRAGMENT_STATEMENT, stops);
}

/* Take a SQL statement or PERFORM, and note where any INTO clause is. */
static void
parse_sql(Parser *parser)
{
	Cursor *cursor = &parser->cursor;
	Splitter splitter = {
		{cursor->lexer.data, cursor->token.start, cursor->lexer.end}};
	Span span = split_next(&splitter).span;
	bool takes_into = !at(parser, "import create");
	Fragment *fragment = add_fragment(
		parser, at(parser, "perform") ? FRAGMENT_PERFORM : FRAGMENT_STATEMENT,
		span);

	while (cursor->token.start < span.end && cursor->token.kind != TOKEN_END)
		if (takes_into && token_is(cursor->token, "into") &&
			!token_is_any(cursor->previous, "insert merge as ."))
		{
			fragment->into.start = cursor_advance(cursor).start;
			accept_word(parser, "strict");
			parse_targets(parser);
			fragment->into.end = Min(cursor->previous.end, span.end);
			takes_into = false;
		}
		else
			cursor_advance(cursor);
}

/* Parse the type in a declaration, with any collation. */
static void
parse_variable_type(Parser *parser)
{
	Span span =
		cursor_take_until(&parser->cursor, "% collate not default := =");

	/* %TYPE and %ROWTYPE are not SQL. */
	if (accept_word(parser, "%"))
		expect(parser, "type rowtype");
	else
		add_fragment(parser, FRAGMENT_TYPE, span);
	if (at(parser, "[ array collate"))
		cursor_take_until(&parser->cursor, "not default := =");
}

static void
parse_declaration(Parser *parser)
{
	begin_statement(parser);
	cursor_take_name(&parser->cursor);
	if (accept_word(parser, "alias"))
	{
		expect(parser, "for");
		cursor_take_variable(&parser->cursor);
	}
	else if (at(parser, "no scroll cursor"))
	{
		cursor_take_until(&parser->cursor, "for is");
		expect(parser, "for is");
		take(parser, FRAGMENT_STATEMENT, "");
	}
	else
	{
		accept_word(parser, "constant");
		parse_variable_type(parser);
		if (accept_word(parser, "not"))
			expect(parser, "null");
		if (accept_word(parser, "default := ="))
			take(parser, FRAGMENT_VALUE, "");
	}
	expect(parser, ";");
	end_extent(parser, parser->statement);
}

/*
 * Parse an exception handler, and list the errors that it catches.  One that
 * ends by raising an error counts as catching none.
 */
static List *
parse_handler(Parser *parser)
{
	List *caught = NIL;

	do
	{
		Token token;

		if (!accept_word(parser, "sqlstate"))
			caught = lappend(caught, cursor_take_name(&parser->cursor));
		else if ((token = cursor_take_string(&parser->cursor)).end > 0)
			caught = lappend(
				caught, pnstrdup(token.chars + 1, token.end - token.start - 2));
	} while (accept_word(parser, "or"));
	expect(parser, "then");
	parse_statements(parser);
	return parser->raised ? NIL : caught;
}

/* Parse [DECLARE ...] BEGIN ... [EXCEPTION ...] END.  "label" may be NULL. */
static void
parse_block(Parser *parser, const char *label)
{
	Branch *outer = parser->branch;
	bool declares = accept_word(parser, "declare");
	Compound *block;
	Compound *tried;

	if (!declares)
		expect(parser, "begin");
	block = open_compound(parser, LOOP_NONE);
	while (declares && !at(parser, "begin") && cursor_has_more(&parser->cursor))
		if (!accept_word(parser, "declare"))
			parse_declaration(parser);

	/* Handlers cover neither the declarations nor each other. */
	begin_statement(parser);
	if (declares)
		expect(parser, "begin");
	tried = open_compound(parser, LOOP_NONE);
	parse_statements(parser);
	parser->compound = block;

	if (accept_word(parser, "exception"))
	{
		parser->branch = outer;
		push_branch(parser, BRANCH_ERROR, NULL);
		expect(parser, "when");
		do
			tried->handled = list_concat(tried->handled, parse_handler(parser));
		while (accept_word(parser, "when"));
	}
	close_compound(parser, NULL, label);
}

/*
 * Parse the statements under a test.  Afterwards the current branch is the
 * test's negation, for any ELSIF or ELSE.
 */
static void
parse_branch(Parser *parser, Fragment *test)
{
	Branch *outer = parser->branch;

	push_branch(parser, BRANCH_TRUE, test);
	parse_statements(parser);
	parser->branch = outer;
	push_branch(parser, BRANCH_FALSE, test);
}

/* Parse a condition and the THEN after it. */
static Fragment *
parse_test(Parser *parser)
{
	Fragment *test = take(parser, FRAGMENT_EXPRESSION, "then");

	expect(parser, "then");
	return test;
}

static void
parse_if(Parser *parser)
{
	Fragment *test = parse_test(parser);

	open_compound(parser, LOOP_NONE);
	parse_branch(parser, test);
	while (accept_word(parser, "elsif elseif"))
		parse_branch(parser, parse_test(parser));
	if (accept_word(parser, "else"))
		parse_statements(parser);
	close_compound(parser, "if", NULL);
}

static void
parse_case(Parser *parser)
{
	if (!at(parser, "when"))
		push_branch(parser, BRANCH_TRUE,
					take(parser, FRAGMENT_EXPRESSION, "when"));
	open_compound(parser, LOOP_NONE);
	expect(parser, "when");
	do
		parse_branch(parser, parse_test(parser));
	while (accept_word(parser, "when"));
	if (accept_word(parser, "else"))
		parse_statements(parser);
	close_compound(parser, "case", NULL);
}

/*
 * Parse the head of a FOR loop, over a range of integers, a cursor or a query.
 */
static Looping
parse_for(Parser *parser)
{
	Cursor ahead;

	parse_targets(parser);
	expect(parser, "in");
	accept_word(parser, "reverse");
	ahead = parser->cursor;
	cursor_take_until(&ahead, ".. loop");

	if (token_is(ahead.token, ".."))
	{
		bool is_short = at(parser, SHORT_RANGE_BOUNDS);

		take(parser, FRAGMENT_EXPRESSION, "..");
		expect(parser, "..");
		is_short &= at(parser, SHORT_RANGE_BOUNDS);
		take(parser, FRAGMENT_EXPRESSION, "by loop");
		if (accept_word(parser, "by"))
			take(parser, FRAGMENT_EXPRESSION, "loop");
		return is_short ? LOOP_FEW : LOOP_OPEN;
	}
	if (!at(parser, "( select values execute") &&
		token_is_any(lexer_peek(&parser->cursor.lexer), "( loop"))
		push_branch(parser, BRANCH_ROWS,
					take(parser, FRAGMENT_EXPRESSION, "loop"));
	else
		push_branch(parser, BRANCH_ROWS, parse_query(parser, "loop"));
	return LOOP_ROWS;
}

/* Parse the head of a FOREACH loop. */
static void
parse_foreach(Parser *parser)
{
	parse_targets(parser);
	if (accept_word(parser, "slice"))
		cursor_advance(&parser->cursor);
	expect(parser, "in");
	expect(parser, "array");
	take(parser, FRAGMENT_EXPRESSION, "loop");
}

/* Parse a loop of any kind.  Of its exits, only RETURNs affect later code. */
static void
parse_loop(Parser *parser, const char *label)
{
	int kept = list_length(parser->exits);
	Looping loop = LOOP_OPEN;
	ListCell *cell;

	if (accept_word(parser, "while"))
		push_branch(parser, BRANCH_TRUE,
					take(parser, FRAGMENT_EXPRESSION, "loop"));
	else if (accept_word(parser, "for"))
		loop = parse_for(parser);
	else if (accept_word(parser, "foreach"))
	{
		parse_foreach(parser);
		loop = LOOP_FEW;
	}
	expect(parser, "loop");
	open_compound(parser, loop);
	parse_statements(parser);
	close_compound(parser, "loop", label);

	for_each_from (cell, parser->exits, kept)
		if (((Exit *) lfirst(cell))->is_return)
			lfirst(list_nth_cell(parser->exits, kept++)) = lfirst(cell);
	parser->exits = list_truncate(parser->exits, kept);
}

/* Record that the current branch reaches a RETURN, EXIT or CONTINUE. */
static void
add_exit(Parser *parser, bool is_return)
{
	Exit *way = palloc(sizeof(Exit));

	*way = (Exit){parser->branch, is_return};
	parser->exits = lappend(parser->exits, way);
}

/* Parse what follows EXIT or CONTINUE. */
static void
parse_exit(Parser *parser)
{
	if (!at(parser, "when ;"))
		cursor_take_name(&parser->cursor);
	if (accept_word(parser, "when"))
		push_branch(parser, BRANCH_TRUE, take(parser, FRAGMENT_EXPRESSION, ""));
	add_exit(parser, false);
}

/* Parse what follows RETURN.  RETURN NEXT and RETURN QUERY are not exits. */
static void
parse_return(Parser *parser)
{
	/* Either word may be the name of a variable. */
	if (at(parser, "query") &&
		!token_is(lexer_peek(&parser->cursor.lexer), ";"))
	{
		expect(parser, "query");
		parse_query(parser, "");
		return;
	}
	if (!accept_word(parser, "next"))
		add_exit(parser, true);
	if (!at(parser, ";"))
		take(parser, FRAGMENT_EXPRESSION, "");
}

/* Parse RAISE's format and arguments, and check that their numbers agree. */
static void
parse_raise_format(Parser *parser)
{
	Token format = cursor_take_string(&parser->cursor);
	int wanted = 0;

	for (int i = 0; i < format.end - format.start; i++)
		if (format.chars[i] == '%' && format.chars[i + 1] == '%')
			i++;
		else if (format.chars[i] == '%')
			wanted++;
	for (; accept_word(parser, ","); wanted--)
		take(parser, FRAGMENT_EXPRESSION, ", using");

	if (wanted != 0 && at(parser, "using ;"))
		cursor_fail(&parser->cursor, format.start,
					wanted > 0 ? "too few parameters specified for RAISE"
							   : "too many parameters specified for RAISE");
}

/* Parse what follows RAISE, and note whether it raises an error. */
static void
parse_raise(Parser *parser)
{
	parser->raised = !accept_word(parser, "debug log info notice warning");
	if (parser->raised)
		accept_word(parser, "exception");

	if (parser->cursor.token.kind == TOKEN_STRING)
		parse_raise_format(parser);
	else if (accept_word(parser, "sqlstate"))
		cursor_take_string(&parser->cursor);
	else if (!at(parser, "using ;"))
		cursor_take_name(&parser->cursor);

	if (accept_word(parser, "using"))
		do
		{
			expect(parser, "errcode message detail hint column constraint "
						   "datatype table schema");
			expect(parser, "= :=");
			take(parser, FRAGMENT_EXPRESSION, ",");
		} while (accept_word(parser, ","));
}

/* Parse what follows OPEN: a cursor, and any query. */
static void
parse_open(Parser *parser)
{
	cursor_take_until(&parser->cursor, "for");
	if (accept_word(parser, "for"))
		parse_query(parser, "");
}

/* Does an assignment start at the current token? */
static bool
at_assignment(const Parser *parser)
{
	Cursor ahead = parser->cursor;

	if (!token_is_name(ahead.token) ||
		!token_is_any(lexer_peek(&ahead.lexer), ":= = . ["))
		return false;
	cursor_take_variable(&ahead);
	return token_is_any(ahead.token, ":= =");
}

/* Parse a statement that contains no others, up to its semicolon. */
static void
parse_simple_statement(Parser *parser)
{
	if (at_assignment(parser))
	{
		parse_targets(parser);
		expect(parser, ":= =");
		take(parser, FRAGMENT_VALUE, "");
	}
	else if (accept_word(parser, "exit continue"))
		parse_exit(parser);
	else if (accept_word(parser, "return"))
		parse_return(parser);
	else if (accept_word(parser, "raise"))
		parse_raise(parser);
	else if (accept_word(parser, "assert"))
		parse_expressions(parser, ",");
	else if (accept_word(parser, "execute"))
		parse_dynamic(parser);
	else if (accept_word(parser, "open"))
		parse_open(parser);
	else if (accept_word(parser, "get fetch move close"))
		cursor_take_until(&parser->cursor, "");
	else if (at(parser, ";"))
		cursor_unexpected(&parser->cursor);
	else if (!accept_word(parser, "null"))
		parse_sql(parser);
}

/* Parse an optional <<label>>, and return its name or NULL. */
static const char *
parse_label(Parser *parser)
{
	const char *label;

	if (!accept_word(parser, "<<"))
		return NULL;
	label = cursor_take_name(&parser->cursor);
	expect(parser, ">>");
	return label;
}

static void
parse_statement(Parser *parser)
{
	Extent *simple = NULL;
	const char *label;

	begin_statement(parser);
	label = parse_label(parser);
	parser->raised = false;
	if (at(parser, "loop while for foreach"))
		parse_loop(parser, label);
	else if (label || at(parser, "declare begin"))
		parse_block(parser, label);
	else if (accept_word(parser, "if"))
		parse_if(parser);
	else if (accept_word(parser, "case"))
		parse_case(parser);
	else
	{
		simple = parser->statement;
		parse_simple_statement(parser);
	}

	expect(parser, ";");
	if (simple)
		end_extent(parser, simple);
	else
		parser->raised = false;
}

/*
 * Make the following statements conditional on not having taken any of the
 * exits from index "first" on.
 */
static void
branch_on_exits(Parser *parser, int first)
{
	Branch *start = parser->branch;
	int end = Min(list_length(parser->exits), first + MAX_EXITS);

	for (int i = first; i < end; i++)
	{
		Exit *way = list_nth(parser->exits, i);

		if (way->branch != start)
		{
			push_branch(parser, BRANCH_NOT_LEFT, NULL);
			parser->branch->exit = way->branch;
			parser->branch->start = start;
		}
	}
}

/* Parse statements up to a word that ends their list, such as END or ELSE. */
static void
parse_statements(Parser *parser)
{
	Branch *outer = parser->branch;

	if (++parser->nesting > MAX_NESTING || stack_is_too_deep())
		cursor_fail(&parser->cursor, parser->cursor.token.start,
					NESTED_TOO_DEEPLY);

	parser->raised = false;
	while (cursor_has_more(&parser->cursor) &&
		   (!at(parser, "end else elsif elseif when exception") ||
			at_assignment(parser)))
	{
		Branch *before = parser->branch;
		int exits = list_length(parser->exits);

		parse_statement(parser);
		parser->branch = before;
		branch_on_exits(parser, exits);
	}
	parser->branch = outer;
	parser->nesting--;
}

/* Parse a PL/pgSQL body as far as its first error. */
Outline
plpgsql_outline(const Text *body)
{
	Parser parser = {cursor_over(body)};

	/* Options such as #variable_conflict use_column */
	while (accept_word(&parser, "#"))
	{
		cursor_take_name(&parser.cursor);
		cursor_take_name(&parser.cursor);
	}
	begin_statement(&parser);
	parse_block(&parser, parse_label(&parser));
	accept_word(&parser, ";");
	if (cursor_has_more(&parser.cursor))
		cursor_unexpected(&parser.cursor);

	parser.outline.error = parser.cursor.error;
	return parser.outline;
}
