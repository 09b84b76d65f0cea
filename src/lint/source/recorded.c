/*
 * recorded.c
 *		Reading the statements that a tool was seen to send, in place of a
 *		file's own.
 *
 * We append them to the file's Text, with a section for each transaction.  Each
 * is mapped to a place in the file, so findings and comments work as they do
 * for any statement.  In a SQL file, that is the place of the same statement.
 * In a program it is a guess.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/source/likely_line.h"
#include "lint/source/recorded.h"
#include "lint/source/state.h"

/* How many of a file's statements in a row may be missing from the recording */
#define MOST_MISSING 100

typedef struct Placing
{
	Script *script;
	const Text *file; /* the parent of "text" */
	Text *text;
	WordIndex *words; /* NULL until it is needed */

	List *pieces; /* the file's forward statements, if it is SQL */
	int next;	  /* the first that no recorded statement has passed */

	List *sections;
	bool file_began;	 /* is the open transaction's BEGIN in the file? */
	bool file_committed; /* has the file ended the tool's transaction? */
} Placing;

/* List the Pieces of the statements that the file runs going forward. */
static List *
forward_pieces(const ScriptState *state)
{
	List *pieces = NIL;

	foreach_ptr (const Section, section, state->layout.sections)
	{
		Splitter splitter = section_split(state->text, section);
		Piece piece;

		while (!section->down && !section->skipped &&
			   (piece = split_next(&splitter)).kind != PIECE_END)
		{
			if (piece.kind == PIECE_STATEMENT)
				pieces = lappend(pieces, memcpy(palloc(sizeof(Piece)), &piece,
												sizeof(Piece)));
		}
	}
	return pieces;
}

static Lexer
lexer_of(const char *sql)
{
	return (Lexer){sql, 0, (int) strlen(sql)};
}

/*
 * Count the tokens with which two statements both start.  Returns -1 if all
 * their tokens match, so that they differ at most in spacing and comments.
 */
static int
shared_tokens(Lexer a, Lexer b)
{
	for (int count = 0;; count++)
	{
		Token first = lexer_next(&a);
		Token second = lexer_next(&b);

		if (first.kind == TOKEN_END && second.kind == TOKEN_END)
			return -1;
		if (first.kind == TOKEN_END || second.kind == TOKEN_END ||
			!token_equals(first, second.chars, second.end - second.start))
			return count;
	}
}

/* Find a statement among the file's next "reach" ones, and move past it. */
static const Piece *
take_same(Placing *placing, const char *sql, int reach)
{
	Lexer sent = lexer_of(sql);
	int end = Min(placing->next + reach, list_length(placing->pieces));

	for (int i = placing->next; i < end; i++)
	{
		const Piece *piece = list_nth(placing->pieces, i);

		if (shared_tokens(lexer_over(placing->file, piece->span), sent) < 0)
		{
			placing->next = i + 1;
			return piece;
		}
	}
	return NULL;
}

/*
 * Take the file's next statement if it starts with the same two tokens as
 * "sql", as a template of it would.  Otherwise return NULL.
 */
static const Piece *
take_similar(Placing *placing, const char *sql)
{
	const Piece *piece = placing->next < list_length(placing->pieces)
							 ? list_nth(placing->pieces, placing->next)
							 : NULL;

	if (piece == NULL || shared_tokens(lexer_over(placing->file, piece->span),
									   lexer_of(sql)) < 2)
		return NULL;
	placing->next++;
	return piece;
}

/*
 * Append a recorded statement to the text, mapped to its likely place in the
 * file.  "same" is the statement as the file has it, or NULL.
 */
static void
append_statement(Placing *placing, const char *sql, const Piece *same)
{
	const Piece *piece = same ? same : take_similar(placing, sql);
	Text *text = placing->text;
	int start;

	if (piece == NULL && placing->words == NULL)
		placing->words = word_index_create(placing->file);
	start = piece ? piece->span.start : likely_line(placing->words, sql);

	/* The comments before a statement may be directives for it. */
	if (piece != NULL)
		text_copy(text, piece->lead, start);
	if (same != NULL)
		text_copy(text, start, same->span.end);
	else
		text_append(text, sql, (int) strlen(sql), start, RUN_REPLACED);
	text_append(text, ";", 1, piece ? piece->stop - 1 : start, RUN_REPLACED);
	((Section *) llast(placing->sections))->span.end = text->length;
}

/*
 * Begin the section for a recorded transaction.  Several statements in a
 * transaction with no BEGIN were sent as one query, or one pipeline.
 */
static void
begin_section(Placing *placing, const Recorded *first)
{
	Section *section = palloc(sizeof(Section));

	*section = (Section){{placing->text->length, placing->text->length},
						 .begins = true,
						 .is_recorded = true,
						 .no_transaction = !first->begun,
						 .one_query = !first->begun};
	placing->sections = lappend(placing->sections, section);
}

/*
 * Should a BEGIN or COMMIT be kept as a statement?  Usually not, since sections
 * already stand for the tool's transactions and for pairs in the file.  But a
 * COMMIT in the file that ends the tool's transaction is a fault, so we keep
 * that COMMIT, and every later BEGIN and COMMIT in the file.
 */
static bool
keeps_control(Placing *placing, bool is_begin, bool is_in_file)
{
	if (is_begin)
		placing->file_began |= is_in_file;
	else
	{
		placing->file_committed |= is_in_file && !placing->file_began;
		placing->file_began = false;
	}
	return is_in_file && placing->file_committed;
}

/* Add a recorded statement, in a new section if it starts a transaction. */
static void
place_statement(Placing *placing, const Recorded *recorded)
{
	Script *script = placing->script;
	Lexer lexer = lexer_of(recorded->sql);
	bool is_begin = token_is_any(lexer_peek(&lexer), "begin start");
	bool is_control =
		is_begin || token_is_any(lexer_peek(&lexer), "commit end");
	bool was_committed = placing->file_committed;
	const Piece *same =
		take_same(placing, recorded->sql, is_control ? 1 : MOST_MISSING);

	if (is_control && !keeps_control(placing, is_begin, same != NULL))
		return;
	if (script->first_transaction == NULL ||
		(!was_committed &&
		 strcmp(recorded->transaction, script->last_transaction) != 0))
		begin_section(placing, recorded);
	append_statement(placing, recorded->sql, same);

	script->last_transaction = recorded->transaction;
	if (script->first_transaction == NULL)
		script->first_transaction = recorded->transaction;
}

void
recorded_replace_sections(Script *script, const Text *file)
{
	ScriptState *state = script->state;
	Placing placing = {script, script->is_code ? file : state->text,
					   .pieces = forward_pieces(state)};

	/* A copy of the file comes first, so that its down sections stay valid. */
	placing.text = text_slice(placing.file, text_span(state->text));
	foreach_ptr (const Recorded, recorded, script->recorded)
	{
		CHECK_FOR_INTERRUPTS();
		place_statement(&placing, recorded);
	}
	if (placing.sections == NIL)
		begin_section(&placing, &(Recorded){.begun = true});

	foreach_ptr (Section, section, state->layout.sections)
	{
		if (section->down)
			placing.sections = lappend(placing.sections, section);
	}
	state->layout.sections = placing.sections;
	state->text = placing.text;
}
