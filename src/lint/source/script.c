/*
 * script.c
 *		Reading a migration file, one forward (not down) statement at a time.
 *
 * The file is split twice.  script_open() splits it without parsing, to learn
 * what must be known before the first statement: the directives, and whether
 * there is a transaction.  script_read() then parses each statement and frees
 * it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "lint/source/conditions.h"
#include "lint/source/demands.h"
#include "lint/source/markers.h"
#include "lint/source/psql.h"
#include "lint/source/recorded.h"
#include "lint/source/state.h"
#include "lint/source/statement.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* The state of script_read() */
typedef struct ReadState
{
	const Script *script;
	Reader reader;
	Psql psql;
	int lead;	  /* the end of the last statement */
	bool started; /* has there been a statement yet? */
	bool atomic;  /* the runner has a transaction open */
	bool begins;  /* a new section starts with the next statement */
} ReadState;

/* Is the piece a statement?  A psql command is one only if it runs SQL. */
static bool
is_statement(const Text *text, Piece piece)
{
	Lexer lexer = lexer_over(text, piece.span);
	PsqlCommand command;

	if (piece.kind != PIECE_COMMAND)
		return piece.kind == PIECE_STATEMENT;
	return psql_command_at(&lexer, piece.span.start, &command) &&
		   (token_is(command.name, "copy") || psql_hidden_sql(&command));
}

/* Is it a SET of anything but a timeout or the level of messages? */
static bool
is_meaningful_setting(Lexer statement)
{
	Token token = lexer_next(&statement);

	if (!token_is(token, "set"))
		return false;
	do
		token = lexer_next(&statement);
	while (token_is_any(token, "local session"));
	return !token_is_any(token,
						 "lock_timeout statement_timeout client_min_messages");
}

/*
 * Does a statement begin with a phrase, in which one "*" stands for any words?
 */
static bool
matches_phrase(Lexer statement, const char *phrase)
{
	const char *star = strstr(phrase, " * ");

	if (!lexer_starts_with(statement,
						   star ? pnstrdup(phrase, star - phrase) : phrase))
		return false;
	while (star != NULL && !lexer_starts_with(statement, star + strlen(" * ")))
		if (lexer_next(&statement).kind == TOKEN_END)
			return false;
	return true;
}

/* Note what a statement's first words show about its file. */
static void
survey_statement(Script *script, Section *section, Piece piece)
{
	ScriptState *state = script->state;
	Lexer statement = lexer_over(state->text, piece.span);

	if (state->count++ == 0)
		state->first = section;
	state->commits_early |=
		token_is_any(lexer_peek(&statement), "commit end") ||
		(section != state->first && section->begins);
	script->creates_table |= lexer_starts_with(statement, "create table");
	for (const char *const *phrase = script->runner->unsplit;
		 phrase && *phrase && !section->one_query && !section->is_recorded;
		 phrase++)
		section->one_query = matches_phrase(statement, *phrase);
	script->has_settings |= is_meaningful_setting(statement);
	if (lexer_starts_with_any(statement, script->runner->detected) &&
		state->detected++ == 0)
		script->mixed_line =
			places_find(state->comments.places, state->text, piece.span.start)
				.line;
}

/* The first pass over a section: count statements, and read any directives. */
static void
survey_section(Script *script, Section *section, bool with_directives)
{
	ScriptState *state = script->state;
	Splitter splitter = section_split(state->text, section);
	Piece piece;

	do
	{
		Span sql;

		piece = split_next(&splitter);
		sql.start = piece.lead;
		sql.end = piece.kind == PIECE_STATEMENT ? splitter.lexer.offset
												: piece.span.start;
		if (with_directives)
			comments_read(&state->comments, state->text, sql, section->down);

		if (!is_statement(state->text, piece))
			continue;
		section->count++;
		if (section->down)
			script->has_down = true;
		else
			survey_statement(script, section, piece);
	} while (piece.kind != PIECE_END);
}

/*
 * Identify the runner.  Markers take priority over the folder and the name,
 * since many runners name files alike.
 */
static const Runner *
identify(const Script *script, const Text *text, const Runner *named)
{
	const Runner *runner = script->given_runner;

	if (runner == NULL)
		runner = runner_of_markers(text->data, text->length, EVIDENCE_STRONG);
	if (runner == NULL)
		runner = script->folder_runner;
	if (runner == NULL && named == plain_runner)
		runner = runner_of_markers(text->data, text->length, EVIDENCE_WEAK);
	return runner ? runner : named;
}

/* Return a script's text without its byte order mark. */
static const Text *
file_text(const Script *script)
{
	int mark = strlen(BYTE_ORDER_MARK);

	if (script->length < mark ||
		memcmp(script->text, BYTE_ORDER_MARK, mark) != 0)
		mark = 0;
	return text_of_file(script->text + mark, script->length - mark);
}

/* Go over to the recorded statements, once the file's directives are read. */
static void
survey_recorded(Script *script, const Text *file)
{
	ScriptState *state = script->state;

	if (script->is_code)
		comments_read_program(&state->comments, file);
	recorded_replace_sections(script, file);

	script->transaction = TRANSACTION_AUTO;
	state->count = 0;
	state->first = linitial(state->layout.sections);
	foreach_ptr (Section, section, state->layout.sections)
		if (!section->down)
			survey_section(script, section, false);
	script->mixed_line = 0;
}

void
script_open(Script *script)
{
	ScriptState *state = palloc0(sizeof(ScriptState));
	const Text *file = file_text(script);
	MigrationPath path = runner_classify(script->name ? script->name : "");

	script->state = state;
	script->is_code =
		script->is_recorded ? !is_sql_name(path.path) : path.is_code;
	state->variables = variables_create(script->variables);
	state->text = script->is_code ? text_of_file("", 0)
								  : placeholders_fill(state->variables, file);
	script->runner = identify(script, state->text, path.runner);
	state->layout = layout_read(script->runner, state->text);
	state->comments = (Comments){script, places_create(file)};
	state->first = linitial(state->layout.sections);
	script->has_down = state->layout.has_rollback;

	foreach_ptr (Section, section, state->layout.sections)
		if (!section->skipped)
			survey_section(script, section, true);
	if (script->is_recorded)
		survey_recorded(script, file);
	else if (!script->is_code)
		demands_check(script, path.version != NULL);

	script->atomic = section_is_atomic(script, state->first);
	script->wrapped = section_is_wrapped(script, state->first);
	script->commits_with_note =
		script->runner->notes_in_transaction && !script->is_recorded &&
		!state->commits_early &&
		(script->wrapped ||
		 (script->runner->transaction == RUNNER_IMPLICIT &&
		  !state->layout.no_transaction && state->detected == 0));
	if (!script->runner->refuses_mixed || state->detected == state->count ||
		script->transaction != TRANSACTION_AUTO)
		script->mixed_line = 0;
}

const char *
script_restore_placeholders(const Script *script, const char *text)
{
	return text ? placeholders_restore(script->state->variables, text) : NULL;
}

/* Pass the visitor a BEGIN or COMMIT that the runner sends. */
static void
give_runner_command(const ReadState *progress, const char *command,
					const Section *section)
{
	const ScriptState *state = progress->script->state;
	SourceStatement statement = {
		.place = places_find(state->comments.places, state->text,
							 section->span.start),
		.tree = parse_string(command, RAW_PARSE_DEFAULT).tree,
		.text = command,
		.by_runner = true,
		.in_one_query = strcmp(command, "BEGIN") == 0 &&
						!section_is_wrapped(progress->script, section),
	};

	progress->reader.visit(&statement, progress->reader.arg);
}

/*
 * Pass the visitor the COMMIT and BEGIN that the runner sends between sections.
 */
static void
change_transaction(ReadState *progress, const Section *section)
{
	if (progress->atomic)
		give_runner_command(progress, "COMMIT", section);
	progress->atomic = section_is_atomic(progress->script, section);
	if (progress->atomic)
		give_runner_command(progress, "BEGIN", section);
	progress->begins = false;
}

/* Read SQL once its psql variables have been substituted. */
static void
read_expanded(ReadState *progress, const Reader *reader, const Text *text,
			  Span span)
{
	/* A variable's value may be several statements. */
	read_statements(reader, psql_expand(&progress->psql, text, span));
}

/* Apply a psql command, and read any SQL that it runs. */
static void
read_command(ReadState *progress, const Reader *reader, const Text *text,
			 Span span)
{
	Lexer lexer = lexer_over(text, span);
	PsqlCommand command;
	const char *hidden;
	const Text *copy;

	if (!psql_command_at(&lexer, span.start, &command))
		return;
	psql_apply(&progress->psql, text, &command);
	if ((hidden = psql_hidden_sql(&command)))
		read_opaque(reader, text, span.start, hidden);
	else if ((copy = psql_copy_statement(text, &command)))
		read_expanded(progress, reader, copy, text_span(copy));
}

static void
read_piece(ReadState *progress, const Section *section, Piece piece)
{
	ScriptState *state = progress->script->state;
	Reader reader = progress->reader;
	Span extent = {piece.span.start, piece.stop};

	if (is_statement(state->text, piece))
	{
		if (progress->begins)
			change_transaction(progress, section);
		reader.inherited.ignores = comments_ignores(
			&state->comments, NIL, state->text, progress->lead, extent, 0);
		reader.inherited.in_one_query =
			section_is_one_query(progress->script, section);
		progress->started = true;

		/* The comments before a query also apply to the \gexec that ends it. */
		if (!piece.sent_by_command)
			progress->lead = piece.stop;
	}
	if (progress->psql.open_ifs > 0)
		reader.inherited.conditions = list_make1(unknown_condition("if"));

	if (piece.kind == PIECE_COMMAND)
		read_command(progress, &reader, state->text, piece.span);
	else if (piece.has_psql)
		read_expanded(progress, &reader, state->text, piece.span);
	else if (piece.kind == PIECE_STATEMENT)
		read_statement(&reader, text_slice(state->text, piece.span));
}

/* Visit the statements of the forward sections, the down ones, or both. */
static void
read_sections(Script *script, bool forward, bool down, SourceVisitor visit,
			  void *arg)
{
	ScriptState *state = script->state;
	ReadState progress = {
		.script = script,
		.reader = {READ_TO_RUN, visit, arg, .comments = &state->comments},
		.psql = {state->variables},
		.atomic = script->atomic,
	};
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey statement", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	foreach_ptr (SourceStatement, error, down ? NIL : state->comments.errors)
	{
		visit(error, arg);
		MemoryContextReset(scratch);
	}

	foreach_ptr (const Section, section, state->layout.sections)
	{
		Splitter splitter = section_split(state->text, section);
		Piece piece;

		if (section->skipped || !(section->down ? down : forward))
			continue;
		progress.begins |= progress.started && section_begins(script, section);
		while ((piece = split_next(&splitter)).kind != PIECE_END)
		{
			read_piece(&progress, section, piece);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}

void
script_read(Script *script, SourceVisitor visit, void *arg)
{
	read_sections(script, true, false, visit, arg);
}

static void
note_syntax_error(const SourceStatement *statement, void *found)
{
	*(bool *) found |= statement->kind == SOURCE_ERROR;
}

bool
script_can_undo(Script *script, bool whole)
{
	bool has_error = false;

	if (!script->has_down && (!whole || script->state->count == 0))
		return false;
	read_sections(script, whole, true, note_syntax_error, &has_error);
	return !has_error;
}
