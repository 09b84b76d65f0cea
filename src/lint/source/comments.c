/*
 * comments.c
 *		Reading the "-- idemkey:" comments of a migration, which we call
 *		directives.
 *
 * All are read when the file is opened, since one at the end may apply to the
 * whole file.  Each statement later finds its own directives by their offsets.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "lint/source/comments.h"
#include "lint/source/literal.h"

#define PREFIX "idemkey"

/* An "ignore" comment.  The offsets are in the file. */
typedef struct LocalComment
{
	int offset;
	int line_start;
	bool trailing; /* does it follow other text on its line? */
	int level;
	List *ignores;
} LocalComment;

/* The comment being read */
typedef struct Directive
{
	Comments *comments;
	const Text *text;
	Token token;
	int level;
	Lexer arguments; /* skips a second "--" and the reason after it */
} Directive;

static Place
directive_place(const Directive *directive)
{
	return places_find(directive->comments->places, directive->text,
					   directive->token.start);
}

/* Read "phase NAME".  Like each reader, returns an error message or NULL. */
static const char *
read_phase(Directive *directive)
{
	Script *script = directive->comments->script;
	Token name = lexer_next(&directive->arguments);
	Phase phase = token_is(name, "expand")	   ? PHASE_EXPAND
				  : token_is(name, "migrate")  ? PHASE_MIGRATE
				  : token_is(name, "contract") ? PHASE_CONTRACT
											   : PHASE_NONE;

	if (phase == PHASE_NONE)
		return "\"phase\" needs one of expand, migrate and contract";
	if (script->phase != PHASE_NONE && script->phase != phase)
		return "the file already has another phase";
	script->phase = phase;
	return NULL;
}

/* Read "recovery TEXT", which takes the rest of the comment. */
static const char *
read_recovery(Directive *directive)
{
	Lexer *rest = &directive->arguments;
	int start = lexer_next_or_comment(rest).start;
	int end = rest->end;

	while (end > start && is_blank(rest->data[end - 1]))
		end--;
	if (start == end)
		return "\"recovery\" needs a description of how to get the data back";
	directive->comments->script->recovery =
		pnstrdup(rest->data + start, end - start);
	rest->offset = rest->end;
	return NULL;
}

static const char *
read_no_transaction(Directive *directive)
{
	directive->comments->no_transaction = true;
	return NULL;
}

/* Consume the next token if it is this symbol, and return whether it was. */
static bool
skip_symbol(Lexer *lexer, const char *symbol)
{
	return token_is(lexer_peek(lexer), symbol) &&
		   lexer_next(lexer).kind != TOKEN_END;
}

/* Read "backfilled [SCHEMA.]TABLE.COLUMN, ...". */
static const char *
read_backfilled(Directive *directive)
{
	Script *script = directive->comments->script;
	const char *problem = "\"backfilled\" needs a column, as TABLE.COLUMN";

	do
	{
		List *names = NIL;

		do
		{
			Token token = lexer_next(&directive->arguments);
			char *name;

			if (!token_is_name(token))
				return problem;
			name = token_name(token);
			name[pg_mbcliplen(name, strlen(name), NAMEDATALEN - 1)] = '\0';
			names = lappend(names, makeString(name));
		} while (skip_symbol(&directive->arguments, "."));

		if (list_length(names) < 2 || list_length(names) > 3)
			return problem;
		script->backfilled = lappend(script->backfilled, names);
	} while (skip_symbol(&directive->arguments, ","));
	return NULL;
}

/* Take a word that may have hyphens in it.  It is empty if there is none. */
static char *
take_hyphenated(Lexer *lexer)
{
	int start = lexer_peek(lexer).start;
	int end = start;

	while (end < lexer->end &&
		   (is_name_char(lexer->data[end]) ||
			(lexer->data[end] == '-' && end > start && end + 1 < lexer->end &&
			 is_name_char(lexer->data[end + 1]))))
		end++;
	lexer->offset = end;
	return token_name((Token){TOKEN_WORD, start, end, lexer->data + start});
}

/*
 * Read a list of rule names.  An unknown name is accepted here; it silences
 * nothing, and so is later reported as unused-ignore.
 */
static List *
read_rules(Directive *directive)
{
	Script *script = directive->comments->script;
	List *ignores = NIL;
	char *rule;

	while (*(rule = take_hyphenated(&directive->arguments)))
	{
		Ignore *ignore = palloc(sizeof(Ignore));

		*ignore = (Ignore){rule, directive_place(directive)};
		ignores = lappend(ignores, ignore);
		skip_symbol(&directive->arguments, ",");
	}
	script->ignores = list_concat(script->ignores, ignores);
	return ignores;
}

/* Read "ignore-file RULE, ...". */
static const char *
read_ignore_file(Directive *directive)
{
	Script *script = directive->comments->script;
	List *ignores = read_rules(directive);

	script->file_ignores = list_concat(script->file_ignores, ignores);
	return ignores ? NULL : "\"ignore-file\" needs the name of a rule";
}

/*
 * Read "ignore RULE, ...", and record where it is, to find its statement later.
 */
static const char *
read_ignore(Directive *directive)
{
	const Text *text = directive->text;
	LocalComment *comment = palloc0(sizeof(LocalComment));
	int start = directive->token.start;

	comment->offset = text_file_offset(text, start);
	for (; start > 0 && !is_newline(text->data[start - 1]); start--)
		comment->trailing |= !is_blank(text->data[start - 1]);
	comment->line_start = text_file_offset(text, start);
	comment->level = directive->level;
	comment->ignores = read_rules(directive);
	directive->comments->local = lappend(directive->comments->local, comment);
	return comment->ignores ? NULL : "\"ignore\" needs the name of a rule";
}

/* The directives.  Each function returns an error message, or NULL. */
static const struct
{
	const char *name;
	const char *(*read)(Directive *directive);
} readers[] = {
	{"backfilled", read_backfilled},
	{"ignore", read_ignore},
	{"ignore-file", read_ignore_file},
	{"no-transaction", read_no_transaction},
	{"phase", read_phase},
	{"recovery", read_recovery},
};

/*
 * Call the reader of the named directive.  Returns an error message, or NULL.
 */
static const char *
read_arguments(Directive *directive, const char *name)
{
	for (size_t i = 0; i < lengthof(readers); i++)
		if (strcmp(name, readers[i].name) == 0)
		{
			const char *problem = readers[i].read(directive);

			if (!problem && lexer_peek(&directive->arguments).kind != TOKEN_END)
				return psprintf(
					"\"%s\" has more after it; a reason needs \"--\" first",
					name);
			return problem;
		}
	return "expected phase, recovery, no-transaction, backfilled, ignore or "
		   "ignore-file";
}

/* Apply a comment if it is a directive, or record why it is an invalid one. */
static void
read_comment(Directive *directive, bool down)
{
	Token token = directive->token;
	Lexer *arguments = &directive->arguments;
	SourceStatement *error;
	const char *problem;
	const char *name;

	*arguments = (Lexer){directive->text->data, token.start + 2,
						 token.end - (*token.chars == '/' ? 2 : 0)};
	if (!token_is(lexer_next_or_comment(arguments), PREFIX) ||
		!skip_symbol(arguments, ":"))
		return;

	/* In a down section, only "recovery" matters. */
	name = take_hyphenated(arguments);
	if (down && strcmp(name, "recovery") != 0)
		return;
	if (!(problem = read_arguments(directive, name)) || down)
		return;

	error = palloc0(sizeof(SourceStatement));
	error->kind = SOURCE_ERROR;
	error->in_directive = true;
	error->place = directive_place(directive);
	error->text = "";
	error->message = psprintf("invalid \"idemkey:\" comment: %s", problem);
	directive->comments->errors = lappend(directive->comments->errors, error);
}

/* Does the span contain "idemkey"?  If not, we need not lex it. */
static bool
mentions_us(const Text *text, Span span)
{
	int length = strlen(PREFIX);

	for (int i = span.start; i + length <= span.end; i++)
		if ((text->data[i + length - 1] | 0x20) == PREFIX[length - 1] &&
			pg_strncasecmp(text->data + i, PREFIX, length) == 0)
			return true;
	return false;
}

/* Read the directives in a span, and those inside its quoted bodies. */
static void
read_level(Comments *comments, const Text *text, Span span, bool down,
		   int level)
{
	Lexer lexer = lexer_over(text, span);
	Token previous = {0};
	Token token;

	if (!mentions_us(text, span) || level > MAX_BODY_LEVEL)
		return;
	check_stack_depth();

	while ((token = lexer_next_or_comment(&lexer)).kind != TOKEN_END)
	{
		Directive directive = {comments, text, token, level};
		const Text *body;

		if (token.kind == TOKEN_COMMENT)
		{
			read_comment(&directive, down);
			continue;
		}
		if (token.kind == TOKEN_STRING &&
			token_is_any(previous, "do as execute plpgsql") &&
			(body = literal_text(text, token)))
			read_level(comments, body, text_span(body), down, level + 1);
		previous = token;
	}
}

void
comments_read(Comments *comments, const Text *text, Span span, bool down)
{
	read_level(comments, text, span, down, 0);
}

/*
 * Return the start of the comment whose first word is at offset "word", or -1
 * if no comment opener of any language precedes that word.  The punctuation of
 * a URL, or of a name with a hyphen, is not an opener.
 */
static int
comment_start(const char *data, int word)
{
	int start;
	int end = word;

	while (end > 0 && is_blank(data[end - 1]))
		end--;
	for (start = end; start > 0 && strchr("#/*-;%", data[start - 1]); start--)
		;
	if (start == end || (end - start == 1 && strchr("/-", data[start])) ||
		(start > 0 &&
		 (data[start - 1] == ':' || is_name_char(data[start - 1]))))
		return -1;
	return start;
}

/*
 * Return the end of a comment in a program.  A SQL comment there is usually
 * inside a string, so it also ends at a quote or a backslash.
 */
static int
comment_end(const Text *program, int start)
{
	const char *data = program->data;
	const char *stops = data[start] == '-' ? "\r\n\\'\"`" : "\r\n";
	int end = start;

	while (end < program->length && !strchr(stops, data[end]) &&
		   (end == start || strncmp(data + end, "*/", 2) != 0))
		end++;
	return end;
}

void
comments_read_program(Comments *comments, const Text *program)
{
	Script *script = comments->script;
	Text *text = text_derive(program);
	int length = strlen(PREFIX);

	/* Rewrite each directive as a SQL comment. */
	for (int i = 0; i + length <= program->length; i++)
	{
		int start = pg_strncasecmp(program->data + i, PREFIX, length) == 0
						? comment_start(program->data, i)
						: -1;
		int end;

		if (start < 0)
			continue;
		end = comment_end(program, start);
		text_append(text, "--", 2, start, RUN_REPLACED);
		text_copy(text, i, end);
		text_append(text, "\n", 1, end, RUN_REPLACED);
		i = end;
	}
	comments_read(comments, text, text_span(text), false);

	script->file_ignores = list_copy(script->ignores);
	comments->local = NIL;
}

/* The index of the first comment at or after an offset in the file */
static int
first_from(List *local, int offset)
{
	int low = 0;
	int high = list_length(local);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (((LocalComment *) list_nth(local, middle))->offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

List *
comments_ignores(const Comments *comments, List *inherited, const Text *text,
				 int lead, Span span, int level)
{
	List *own = NIL;
	ListCell *cell;
	int start;
	int end;

	if (!comments->local || span.start == span.end)
		return inherited;
	start = text_file_offset(text, span.start);
	end = text_file_offset(text, span.end - 1) + 1;

	for_each_from (cell, comments->local,
				   first_from(comments->local, text_file_offset(text, lead)))
	{
		const LocalComment *comment = lfirst(cell);

		if ((comment->trailing ? comment->line_start : comment->offset) >= end)
			break;
		if (comment->level == level &&
			(!comment->trailing || comment->offset > start))
			own = list_concat(own, comment->ignores);
	}
	return own ? list_concat(own, inherited) : inherited;
}
