/*
 * split.c
 *		Splitting text into statements.
 *
 * A semicolon ends a statement, except among the actions of a rule and in a
 * BEGIN ATOMIC body.  Unlike psql, we do not let a missing parenthesis or END
 * hide the rest of the file: we look at the word after the semicolon to decide
 * whether a new statement starts.
 */
#include "postgres.h"

#include "lint/source/psql.h"
#include "lint/source/split.h"

#define QUERY_WORDS "select insert update delete merge with values notify"

#define COMMAND_WORDS                                                          \
	"abort alter analyze begin call cluster comment commit copy create do "    \
	"drop end grant lock refresh reindex reset revoke rollback savepoint set " \
	"start truncate vacuum \\"

/* What is known of the statement so far */
typedef struct SplitState
{
	Token first;
	Token previous;
	int depth;	/* of parentheses */
	int blocks; /* depth of BEGIN ATOMIC and CASE within it */
	bool is_rule;
	bool from_stdin;
} SplitState;

/* Track the words that affect splitting: BEGIN ATOMIC, RULE and FROM STDIN. */
static void
note_word(SplitState *progress, Token word)
{
	Token previous = progress->previous;

	if (progress->blocks > 0)
	{
		if (!token_is_any(previous, ". as"))
			progress->blocks += token_is(word, "case") - token_is(word, "end");
	}
	else if (progress->depth > 0)
		return;
	else if (token_is(word, "atomic") && token_is(previous, "begin"))
		progress->blocks = token_is(progress->first, "create");
	else if (token_is(word, "rule") && token_is_any(previous, "create replace"))
		progress->is_rule = true;
	else if (token_is(word, "stdin") && token_is(previous, "from"))
		progress->from_stdin = token_is(progress->first, "copy");
}

/* Does the semicolon that was just read end the statement? */
static bool
semicolon_ends(const SplitState *progress, const Lexer *lexer)
{
	Token next;

	if (progress->depth <= 0 && progress->blocks == 0)
		return true;
	next = lexer_peek(lexer);
	if (progress->blocks > 0)
		return token_is_any(next, "alter create drop");
	if (token_is_any(next, QUERY_WORDS))
		return !progress->is_rule;

	/*
	 * Split only if a new statement clearly follows.  The semicolon may be a
	 * mistyped comma, and splitting there would give a second error.
	 */
	return next.kind == TOKEN_END || token_is_any(next, COMMAND_WORDS);
}

/*
 * If the section's custom delimiter is at this token, skip it.  It must end its
 * line, and if it could be SQL it must be alone on the line.
 */
static bool
skip_delimiter(Splitter *splitter, Token token, Token previous)
{
	Lexer *lexer = &splitter->lexer;
	const char *delimiter = splitter->delimiter;
	int end = token.start + strlen(delimiter);

	if (end > lexer->end ||
		pg_strncasecmp(token.chars, delimiter, strlen(delimiter)) != 0)
		return false;
	if ((is_name_start(*delimiter) || strcmp(delimiter, "/") == 0) &&
		previous.kind != TOKEN_END &&
		line_end(lexer->data, previous.end, token.start) == token.start)
		return false;
	while (end < lexer->end && is_blank(lexer->data[end]))
		end++;
	if (end < lexer->end && !is_newline(lexer->data[end]))
		return false;
	lexer->offset = end;
	return true;
}

/* Take COPY data, which starts on the next line and ends at a line of "\.". */
static Piece
take_data(Splitter *splitter)
{
	Lexer *lexer = &splitter->lexer;
	Piece piece = {PIECE_DATA, .lead = lexer->offset};
	int end = line_end(lexer->data, lexer->offset, lexer->end);

	piece.span.start = end;
	while (end < lexer->end)
	{
		Lexer line = {lexer->data, end + 1};

		end = line.end = line_end(lexer->data, line.offset, lexer->end);
		if (lexer_starts_with(line, "\\ ."))
			break;
	}
	piece.span.end = piece.stop = lexer->offset = end;
	splitter->expects_data = false;
	return piece;
}

/* Return the piece for a psql command, and move past the command. */
static Piece
take_command(Splitter *splitter, Piece piece, const PsqlCommand *command)
{
	piece.kind = PIECE_COMMAND;
	piece.span = command->span;
	piece.stop = splitter->lexer.offset = command->span.end;
	splitter->expects_data = command->expects_data;
	return piece;
}

/*
 * Add the next token to the piece.  Returns false once the piece is complete.
 */
static bool
extend(Splitter *splitter, Piece *piece, SplitState *progress)
{
	Lexer *lexer = &splitter->lexer;
	Token token = lexer_next(lexer);
	bool started = piece->kind == PIECE_STATEMENT;
	PsqlCommand command;

	if (token.kind == TOKEN_END)
		return false;
	if ((token_is(token, ";") && semicolon_ends(progress, lexer)) ||
		(splitter->delimiter &&
		 skip_delimiter(splitter, token, progress->previous)))
	{
		piece->stop = token.end;
		return !started;
	}
	if (splitter->in_file && token_is(token, "\\") &&
		psql_command_at(lexer, token.start, &command))
	{
		if (!started)
			*piece = take_command(splitter, *piece, &command);
		else if (command.sends)
		{
			lexer->offset = token.start;
			piece->sent_by_command = token_is(command.name, "gexec");
		}
		else
		{
			lexer->offset = command.span.end;
			return piece->has_psql = true;
		}
		return false;
	}

	if (!started)
	{
		piece->kind = PIECE_STATEMENT;
		piece->span.start = token.start;
		progress->first = token;
	}
	piece->span.end = piece->stop = token.end;
	piece->has_psql |= splitter->in_file && token_is(token, ":");
	progress->depth += token_is(token, "(") - token_is(token, ")");
	if (token.kind == TOKEN_WORD)
		note_word(progress, token);
	progress->previous = token;
	return true;
}

/* Return the next statement, psql command or COPY data, or else PIECE_END. */
Piece
split_next(Splitter *splitter)
{
	int end = splitter->lexer.end;
	Piece piece = {PIECE_END, {end, end}, splitter->lexer.offset};
	SplitState progress = {0};

	if (splitter->expects_data)
		return take_data(splitter);
	while (extend(splitter, &piece, &progress))
		;
	splitter->expects_data |= splitter->in_file && progress.from_stdin;
	return piece;
}
