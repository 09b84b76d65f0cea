/*
 * literal.c
 *		SQL that is written inside string constants.
 *
 * A body or an EXECUTE is read from the value of its string, while findings
 * must point into the string as it is written.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/source/literal.h"
#include "lint/source/parse.h"

/* Limit on a result of format(), which can double the length at each call */
#define MAX_FORMATTED (1024 * 1024)

/* Count the leading characters that are among "digits", up to a limit. */
static int
count_digits(const char *p, int limit, const char *digits)
{
	int count = 0;

	while (count < limit && p[count] != '\0' && strchr(digits, p[count]))
		count++;
	return count;
}

/*
 * Return the length of the escape sequence at p, and set *produced to the
 * number of bytes that it stands for.  The parser has already accepted the
 * string.
 */
static int
measure_escape(const char *p, char prefix, const char *value, int *produced)
{
	const char *digits = NULL;
	int length = 0;

	if (prefix == 'u' && p[1] != '\\')
	{
		digits = p + 1 + (p[1] == '+');
		length = p[1] == '+' ? 6 : 4;
	}
	else if (prefix == 'e' && (p[1] == 'u' || p[1] == 'U'))
	{
		digits = p + 2;
		length = p[1] == 'U' ? 8 : 4;
	}

	if (digits)
	{
		pg_wchar code = strtoul(pnstrdup(digits, length), NULL, 16);

		*produced = is_utf16_surrogate_first(code)
						? 0
						: pg_encoding_mblen(GetDatabaseEncoding(), value);
		return digits + length - p;
	}
	*produced = 1;
	if (p[1] == 'x')
		return 2 + count_digits(p + 2, 2, "0123456789abcdefABCDEF");
	return 1 + Max(count_digits(p + 1, 3, "01234567"), 1);
}

/* Given a string's value from the parser, map each byte back to the literal. */
static Text *
unquote(const Text *source, Token token, const char *value)
{
	Text *text = text_derive(source);
	char prefix = pg_ascii_tolower(*token.chars);
	int i = token.start + (prefix == 'u' ? 3 : prefix == 'e' ? 2 : 1);
	int last = token.end - 1;

	while (*value && i < last)
	{
		const char *p = source->data + i;
		int produced = 1;
		int length = 1;

		if (*p == '\\' && prefix != '\'')
			length = measure_escape(p, prefix, value, &produced);
		else if (*p == '\'')
		{
			/* A doubled quote, or the gap between two lines of one string */
			length = strcspn(p + 1, "'") + 2;
			produced = length == 2;
		}
		produced = strnlen(value, produced);
		text_append(text, value, produced, i, RUN_COPIED);
		value += produced;
		i += length;
	}
	text_copy(text, last, last);
	return text;
}

Text *
literal_text(const Text *source, Token token)
{
	int length = token.end - token.start;
	Parsed parsed;

	if (*token.chars == '$')
	{
		int tag = strchr(token.chars + 1, '$') + 1 - token.chars;

		return text_slice(source, (Span){token.start + tag, token.end - tag});
	}

	parsed = parse_string(psprintf("DO %.*s", length, token.chars),
						  RAW_PARSE_DEFAULT);
	if (!parsed.tree)
		return NULL;
	return unquote(
		source, token,
		strVal(
			linitial_node(DefElem, castNode(DoStmt, parsed.tree)->args)->arg));
}

static Text *evaluate(const Text *source, Lexer *lexer);

/* Append a value as format() would for the conversion 's', 'I' or 'L'. */
static void
append_quoted(Text *result, const Text *value, char conversion)
{
	const char *quoted = value->data;

	if (conversion == 'I')
		quoted = quote_identifier(value->data);
	else if (conversion == 'L')
		quoted = quote_literal_cstr(value->data);

	if (quoted == value->data)
		text_copy_sibling(result, value, 0, value->length);
	else
		text_append(result, quoted, strlen(quoted),
					text_parent_offset(value, 0), RUN_REPLACED);
}

/* Evaluate format().  We handle %s, %I, %L and positions, but not widths. */
static bool
append_formatted(Text *result, List *arguments)
{
	const Text *format = linitial(arguments);
	long position = 0;

	for (int i = 0; i < format->length; i++)
	{
		char *p = format->buffer.data + i + 1;

		if (p[-1] != '%' || *p == '%')
		{
			text_copy_sibling(result, format, i, i + 1);
			i += p[-1] == '%';
			continue;
		}
		if (!is_digit(*p))
			position++;
		else if (position = strtol(p, &p, 10), *p++ != '$')
			return false;
		if (position < 1 || position >= list_length(arguments) || *p == '\0' ||
			!strchr("sIL", *p) || result->length > MAX_FORMATTED)
			return false;
		append_quoted(result, list_nth(arguments, position), *p);
		i = p - format->data;
	}
	return true;
}

/*
 * Evaluate a call's arguments, from just after the opening parenthesis.
 * Returns NIL if any is not constant.
 */
static List *
evaluate_arguments(const Text *source, Lexer *lexer)
{
	List *arguments = NIL;
	Token token;

	do
	{
		Text *argument = evaluate(source, lexer);

		if (!argument)
			return NIL;
		arguments = lappend(arguments, argument);
	} while (token = lexer_next(lexer), token_is(token, ","));
	return token_is(token, ")") ? arguments : NIL;
}

/* Evaluate a call.  For a parenthesized expression, "name" is the "(". */
static bool
append_call(Text *result, Lexer *lexer, Token name)
{
	List *arguments = evaluate_arguments(result->parent, lexer);
	char conversion = token_is(name, "quote_ident")		? 'I'
					  : token_is(name, "quote_literal") ? 'L'
														: 's';

	if (!arguments)
		return false;
	if (token_is(name, "format"))
		return append_formatted(result, arguments);
	foreach_ptr (Text, value, arguments)
		append_quoted(result, value, conversion);
	return true;
}

/* Evaluate one operand of ||.  Returns false if it is not constant. */
static bool
append_operand(Text *result, Lexer *lexer)
{
	Token token = lexer_next(lexer);
	Text *value;

	if (token_is(token, "pg_catalog") && token_is(lexer_next(lexer), "."))
		token = lexer_next(lexer);
	if (token_is(token, "("))
		return append_call(result, lexer, token);
	if (token_is_any(token, "format concat quote_ident quote_literal"))
		return token_is(lexer_next(lexer), "(") &&
			   append_call(result, lexer, token);

	if (token.kind == TOKEN_NUMBER)
		text_copy(result, token.start, token.end);
	else if (token.kind == TOKEN_STRING &&
			 (value = literal_text(result->parent, token)))
		text_copy_sibling(result, value, 0, value->length);
	else
		return false;
	return true;
}

/* Evaluate a concatenation of constants, or return NULL. */
static Text *
evaluate(const Text *source, Lexer *lexer)
{
	Text *result = text_derive(source);

	while (!stack_is_too_deep() && append_operand(result, lexer))
	{
		if (lexer_starts_with(*lexer, ":: text"))
		{
			lexer_next(lexer);
			lexer_next(lexer);
		}
		if (!token_is(lexer_peek(lexer), "||"))
			return result;
		lexer_next(lexer);
	}
	return NULL;
}

Text *
literal_evaluate(const Text *source, Span expression)
{
	Lexer lexer = lexer_over(source, expression);
	Text *result = evaluate(source, &lexer);

	return lexer_next(&lexer).kind == TOKEN_END ? result : NULL;
}
