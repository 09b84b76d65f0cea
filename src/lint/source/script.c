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
#include "lint/source/psql.h"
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

static bool
runner_detects(const Runner *runner, Lexer statement)
{
	for (const char *const *words = runner->detected; words && *words; words++)
		if (lexer_starts_with(statement, *words))
			return true;
	return false;
}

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

/* The first pass over a section: read its directives, and count statements. */
static void
survey_section(Script *script, const Section *section)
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
		comments_read(&state->comments, state->text, sql, section->down);

		if (!is_statement(state->text, piece))
			continue;
		if (section->down)
			script->has_down = true;
		else if (state->count++ == 0)
			state->first = section;
		state->detected |=
			!section->down &&
			runner_detects(script->runner, lexer_over(state->text, piece.span));
	} while (piece.kind != PIECE_END);
}

bool
section_is_atomic(const Script *script, const Section *section)
{
	const ScriptState *state = script->state;

	if (script->transaction != TRANSACTION_AUTO)
		return script->transaction == TRANSACTION_ON;
	if (section && section->down && script->runner->transaction_option)
		return !section->no_transaction;
	if (state->comments.no_transaction || state->layout.no_transaction ||
		state->detected || (section && section->no_transaction))
		return false;

	/*
	 * A simple query is an implicit transaction block only if it has several
	 * statements.
	 */
	return script->runner->transaction != RUNNER_ONE_QUERY || state->count != 1;
}

static const Text *
file_text(const Script *script)
{
	int mark = strlen(BYTE_ORDER_MARK);

	if (script->length < mark ||
		memcmp(script->text, BYTE_ORDER_MARK, mark) != 0)
		mark = 0;
	return text_of_file(script->text + mark, script->length - mark);
}

void
script_open(Script *script)
{
	ScriptState *state = palloc0(sizeof(ScriptState));
	const Text *file = file_text(script);
	RunnerTransaction custom;

	script->state = state;
	state->variables = variables_create(script->variables);
	state->text = placeholders_fill(state->variables, file);
	state->layout = layout_read(script->name, state->text);
	state->comments = (Comments){script, places_create(file)};
	script->runner = state->layout.runner;
	script->has_down = state->layout.has_rollback;

	foreach_ptr (Section, section, state->layout.sections)
		if (!section->skipped)
			survey_section(script, section);

	custom = script->runner->transaction;
	script->atomic = section_is_atomic(script, state->first);
	script->wrapped =
		script->atomic && (script->transaction == TRANSACTION_ON ||
						   custom == RUNNER_WRAPS || custom == RUNNER_DETECTS);
}

/* Does the file have no forward statement? */
bool
script_is_empty(const Script *script)
{
	return script->state->count == 0;
}

const char *
script_restore_placeholders(const Script *script, const char *text)
{
	return text ? placeholders_restore(script->state->variables, text) : NULL;
}

static void
give_runner_command(const ReadState *progress, const char *command, int offset)
{
	const ScriptState *state = progress->script->state;
	SourceStatement statement = {
		.place = places_find(state->comments.places, state->text, offset),
		.tree = parse_string(command, RAW_PARSE_DEFAULT).tree,
		.text = command,
		.by_runner = true,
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
		give_runner_command(progress, "COMMIT", section->span.start);
	progress->atomic = section_is_atomic(progress->script, section);
	if (progress->atomic)
		give_runner_command(progress, "BEGIN", section->span.start);
	progress->begins = false;
}

static void
read_expanded(ReadState *progress, const Reader *reader, const Text *text,
			  Span span)
{
	/* A variable's value may be several statements. */
	read_statements(reader, psql_expand(&progress->psql, text, span));
}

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

void
script_read(Script *script, SourceVisitor visit, void *arg)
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
	ListCell *cell;

	foreach (cell, state->comments.errors)
	{
		visit(lfirst(cell), arg);
		MemoryContextReset(scratch);
	}

	foreach_ptr (const Section, section, state->layout.sections)
	{
		Splitter splitter = section_split(state->text, section);
		Piece piece;

		if (section->down || section->skipped)
			continue;
		progress.begins |= section->begins && progress.started;
		while ((piece = split_next(&splitter)).kind != PIECE_END)
		{
			read_piece(&progress, section, piece);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}
