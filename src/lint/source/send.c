/*
 * send.c
 *		A migration as its runner would send it to the server, for rehearsal.
 *
 * We do not parse or alter the statements, so the server decides what is valid.
 * A placeholder with no value is sent as it was written.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/source/psql.h"
#include "lint/source/send.h"
#include "lint/source/state.h"

typedef struct Sender
{
	const Script *script;
	const Text *text;
	Psql psql;
	List *sent;
	bool atomic; /* the runner has a transaction open */
	bool begins; /* a new section starts with the next statement */
} Sender;

static Sent *
add(Sender *sender, int line, const char *statement)
{
	Sent *sent = palloc(sizeof(Sent));

	*sent = (Sent){line, statement, .readable = statement};
	sender->sent = lappend(sender->sent, sent);
	return sent;
}

/* Return part of a text, with placeholders in place of their dummies. */
static const char *
as_written(const Sender *sender, const Text *text, int start, int end)
{
	return script_restore_placeholders(
		sender->script, pnstrdup(text->data + start, end - start));
}

/* Add the runner's COMMIT, if it has a transaction open. */
static void
end_transaction(Sender *sender)
{
	if (sender->atomic)
		add(sender, ((Sent *) llast(sender->sent))->line, "COMMIT");
	sender->atomic = false;
}

/* Add a statement of the file, after any COMMIT and BEGIN of the runner's. */
static Sent *
add_from_file(Sender *sender, const Section *section, int offset,
			  const char *statement)
{
	Places *places = sender->script->state->comments.places;
	int line = places_find(places, sender->text, offset).line;
	int first;
	Sent *sent;

	if (!sender->begins)
		return add(sender, line, statement);

	end_transaction(sender);
	first = list_length(sender->sent);
	sender->begins = false;
	sender->atomic = section_is_atomic(sender->script, section);
	if (sender->atomic)
		add(sender, line, "BEGIN");
	sent = add(sender, line, statement);
	((Sent *) list_nth(sender->sent, first))->resumes = section->resumes;
	return sent;
}

/*
 * Handle a psql command.  Most only change what psql prints, and are skipped.
 * \copy FROM STDIN is sent as a COPY, and the rest are reported as unsendable.
 */
static void
send_command(Sender *sender, const Section *section, Span span)
{
	Lexer lexer = lexer_over(sender->text, span);
	PsqlCommand command;

	if (!psql_command_at(&lexer, span.start, &command))
		return;
	psql_apply(&sender->psql, sender->text, &command);

	if (command.expects_data)
		add_from_file(
			sender, section, span.start,
			as_written(sender, sender->text, span.start + 1, span.end));
	else if (psql_hidden_sql(&command) ||
			 token_is_any(command.name, "! copy gset if q quit"))
		add_from_file(sender, section, span.start, NULL)->unsendable =
			psprintf("\\%s needs psql, and cannot be rehearsed",
					 pnstrdup(command.name.chars,
							  command.name.end - command.name.start));
}

/*
 * Attach COPY data to the last statement.  The span runs from the end of the
 * COPY's line to the end of "\.".
 */
static void
attach_data(Sender *sender, Span span)
{
	const char *data = sender->text->data;
	int last_line = span.end;

	if (sender->sent == NIL)
		elog(ERROR, "COPY data came before any statement");
	while (last_line > span.start && !is_newline(data[last_line - 1]))
		last_line--;
	if (lexer_starts_with((Lexer){data, last_line, span.end}, "\\ ."))
		span.end = last_line;
	if (span.start < span.end && data[span.start] == '\r')
		span.start++;
	if (span.start < span.end && data[span.start] == '\n')
		span.start++;
	((Sent *) llast(sender->sent))->data =
		as_written(sender, sender->text, span.start, span.end);
}

static void
send_statement(Sender *sender, const Section *section, Piece piece)
{
	const Text *text =
		piece.has_psql ? psql_expand(&sender->psql, sender->text, piece.span)
					   : text_slice(sender->text, piece.span);
	Lexer statement = lexer_over(text, text_span(text));
	Sent *sent = add_from_file(sender, section, piece.span.start,
							   as_written(sender, text, 0, text->length));

	sent->readable = text->data;
	sent->placeholders =
		placeholders_list(sender->script->state->variables, text->data);

	/* The rest of a query is a block again after a COMMIT in it. */
	if (section_is_one_query(sender->script, section) &&
		token_is_any(lexer_peek(&statement), "commit end"))
		add_from_file(sender, section, piece.span.start, "BEGIN");
}

static void
send_section(Sender *sender, const Section *section)
{
	Splitter splitter = section_split(sender->text, section);
	Piece piece;

	sender->begins |= section_begins(sender->script, section);
	while ((piece = split_next(&splitter)).kind != PIECE_END)
	{
		CHECK_FOR_INTERRUPTS();
		if (piece.kind == PIECE_COMMAND)
			send_command(sender, section, piece.span);
		else if (piece.kind == PIECE_DATA)
			attach_data(sender, piece.span);
		else
			send_statement(sender, section, piece);
	}
}

/*
 * Send the SQL in a Liquibase changeset's rollback comments.  The caller takes
 * changesets in reverse order, as Liquibase does.
 */
static void
send_rollback(Sender *sender, const Text *file, const Section *changeset)
{
	Text *text = text_derive(file);
	Section section = *changeset;

	foreach_ptr (const Span, span, changeset->rollback)
	{
		text_copy(text, span->start, span->end);
		text_append(text, "\n", 1, span->start, RUN_REPLACED);
	}
	sender->text = text;
	section.span = text_span(text);
	send_section(sender, &section);
}

List *
script_to_send(Script *script, bool down)
{
	const ScriptState *state = script->state;
	const List *sections = state->layout.sections;
	Sender sender = {script, state->text, {state->variables}, .begins = true};

	foreach_ptr (const Section, section, sections)
		if (section->down == down && !section->skipped)
			send_section(&sender, section);
	for (int i = list_length(sections) - 1; down && i >= 0; i--)
	{
		const Section *section = list_nth(sections, i);

		if (section->rollback != NIL && !section->skipped)
			send_rollback(&sender, state->text, section);
	}
	end_transaction(&sender);
	return sender.sent;
}
