/*
 * demands.c
 *		What a runner demands of a file's text, beyond valid SQL.
 *
 * Runners that split a file themselves do so line by line, with no SQL parser.
 * So they refuse, cut or drop some text that the server would take.  We find
 * only the first such fault, as they do.
 */
#include "postgres.h"

#include "lint/source/characters.h"
#include "lint/source/demands.h"
#include "lint/source/state.h"

/* Note a fault at an offset, unless there is an earlier one. */
static void
refuse(Script *script, int offset, const char *clause)
{
	const ScriptState *state = script->state;

	if (script->refusal != NULL)
		return;
	script->refusal = psprintf("%s %s", script->runner->name, clause);
	script->refusal_place =
		places_find(state->comments.places, state->text, offset);
}

/* Return a runner's first marker of this kind, or NULL. */
static const Marker *
marker_of_kind(const Runner *runner, MarkerKind kind)
{
	for (const Marker *marker = runner->markers; marker->words; marker++)
		if (marker->kind == kind)
			return marker;
	return NULL;
}

/* Does a section of the file follow a marker of this kind? */
static bool
has_marker(const Script *script, MarkerKind kind)
{
	foreach_ptr (const Section, section, script->state->layout.sections)
		if (section->marker != NULL && section->marker->kind == kind)
			return true;
	return false;
}

/* Check that the file has the markers that it needs, and no SQL before them. */
static void
check_markers(Script *script, bool has_version)
{
	const Runner *runner = script->runner;
	const Section *first = linitial(script->state->layout.sections);
	const Marker *up = marker_of_kind(runner, MARKER_UP);
	bool has_up = has_marker(script, MARKER_UP);
	bool has_down = has_marker(script, MARKER_DOWN);
	Splitter splitter = section_split(script->state->text, first);

	if ((has_up || has_marker(script, MARKER_CHANGESET)) && first->count > 0)
		refuse(script, split_next(&splitter).span.start,
			   "does not run a statement that comes before the first marker");
	if (up != NULL && !has_up &&
		(has_down || (has_version && (runner->demands & DEMANDS_UP))))
		refuse(
			script, 0,
			psprintf(
				runner->demands & DEMANDS_UP
					? "does not run a file that lacks the line \"-- %s\""
					: "runs the down section too, since the file lacks the line \"-- %s\"",
				up->words));
	if (has_up && !has_down && (runner->demands & DEMANDS_DOWN))
		refuse(script, 0,
			   psprintf("refuses a file that lacks the line \"-- %s\"",
						marker_of_kind(runner, MARKER_DOWN)->words));
}

/*
 * Check that no down marker comes first, and for goose that no up marker comes
 * twice.
 */
static void
check_order(Script *script)
{
	int ups = 0;

	foreach_ptr (const Section, section, script->state->layout.sections)
	{
		MarkerKind kind =
			section->marker ? section->marker->kind : MARKER_HEADER;

		ups += kind == MARKER_UP;
		if (kind == MARKER_DOWN && ups == 0)
			refuse(script, section->span.start,
				   "refuses a down marker that comes before the up marker");
		if (kind == MARKER_UP && ups > 1 &&
			!script->runner->transaction_per_section)
			refuse(script, section->span.start, "refuses a second up marker");
	}
}

/*
 * Check that each line of comment with "+goose" is exactly one of its markers.
 */
static void
check_annotations(Script *script)
{
	static const char *const annotations[] = {"up",
											  "down",
											  "statementbegin",
											  "statementend",
											  "no transaction",
											  "envsub on",
											  "envsub off",
											  NULL};
	const Text *text = script->state->text;

	for (int start = 0; start < text->length;
		 start = line_end(text->data, start, text->length) + 1)
	{
		const char *line = text->data + start;
		int indent = (int) strspn(line, " \t");
		int end = line_end(text->data, start, text->length);
		const char *words = line + indent + strspn(line + indent, "- \t");

		if (strncmp(line + indent, "--", 2) == 0 &&
			strncmp(words, "+goose", strlen("+goose")) == 0 &&
			(indent > 0 ||
			 !lexer_starts_with_any(
				 (Lexer){text->data, words + strlen("+goose") - text->data,
						 end},
				 annotations)))
			refuse(script, start,
				   "refuses an annotation that is indented or misspelt");
	}
}

/* Does a line within a statement end with a semicolon, before any comment? */
static bool
has_inner_end(const char *data, Span span)
{
	bool ends = false;

	for (int i = span.start; i < span.end; i++)
	{
		if (data[i] == '-' && data[i + 1] == '-' &&
			(is_blank(data[i - 1]) || is_newline(data[i - 1])))
			i = line_end(data, i, span.end) - 1;
		else if (is_newline(data[i]) && ends)
			return true;
		else if (!is_blank(data[i]))
			ends = data[i] == ';';
	}
	return false;
}

/*
 * Does a dollar-quoted body have a semicolon at which Liquibase would cut it?
 * It counts BEGIN and END, so a body that is one such pair survives.
 */
static bool
has_unguarded_end(const Text *text, Span span)
{
	Lexer lexer = lexer_over(text, span);
	Token token;

	while ((token = lexer_next(&lexer)).kind != TOKEN_END)
	{
		Lexer body = {text->data, token.start, token.end};
		int depth = 0;

		if (token.kind != TOKEN_STRING || token.chars[0] != '$')
			continue;
		body.offset += (int) strcspn(token.chars + 1, "$") + 2;
		body.end -= body.offset - token.start;
		while ((token = lexer_next(&body)).kind != TOKEN_END)
		{
			depth += token_is(token, "begin") - token_is(token, "end");
			if (depth <= 0 && token_is(token, ";"))
				return true;
		}
	}
	return false;
}

/* Check how the runner will split a forward section. */
static void
check_statements(Script *script, const Section *section)
{
	const Text *text = script->state->text;
	const FileForm *form = &script->runner->form;
	Splitter splitter = section_split(text, section);
	Piece piece;

	while ((piece = split_next(&splitter)).kind != PIECE_END)
	{
		if (piece.kind != PIECE_STATEMENT)
			continue;
		if (form->body_option ? has_unguarded_end(text, piece.span)
							  : has_inner_end(text->data, piece.span))
			refuse(
				script, piece.span.start,
				form->body_option
					? psprintf(
						  "cuts this statement at a semicolon inside it, unless its changeset has %s",
						  form->body_option)
					: psprintf(
						  "cuts this statement at a semicolon inside it, unless it is between \"%s\" and \"%s\"",
						  form->before_body, form->after_body));
		if ((script->runner->demands & DEMANDS_SEMICOLON) &&
			piece.stop == piece.span.end)
			refuse(
				script, piece.span.start,
				"refuses the file, since this statement does not end with a semicolon");
	}
}

void
demands_check(Script *script, bool has_version)
{
	const Section *open = NULL; /* the one after an unmatched StatementBegin */

	if (script->runner == runner_named("goose"))
		check_annotations(script);
	check_markers(script, has_version);
	if (script->runner->demands & DEMANDS_ORDER)
		check_order(script);
	if (!(script->runner->demands & DEMANDS_BODY_MARK))
		return;
	foreach_ptr (const Section, section, script->state->layout.sections)
	{
		MarkerKind kind =
			section->marker ? section->marker->kind : MARKER_HEADER;

		if (section->down || section->skipped)
			continue;
		if (kind == MARKER_STATEMENT_BEGIN || kind == MARKER_STATEMENT_END)
			open = kind == MARKER_STATEMENT_BEGIN ? section : NULL;
		if (!section->is_whole_body)
			check_statements(script, section);
	}
	if (open != NULL)
		refuse(script, open->span.start,
			   psprintf("refuses the file, since no \"%s\" follows",
						script->runner->form.after_body));
}
