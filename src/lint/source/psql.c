/*
 * psql.c
 *		psql's backslash commands and variables.
 *
 * Most commands change nothing in the database, and we skip them.  A backslash
 * that starts no known command is left for the parser to report.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/source/psql.h"

/* Limit on a variable's length.  Each \set can double it. */
#define PSQL_MAX_VALUE (64UL * 1024)

#define SENDING_COMMANDS "g gx gset gexec gdesc crosstabview watch"
#define INCLUDING_COMMANDS "i ir include include_relative"

#define OTHER_COMMANDS                                                         \
	"! a bind c cd connect conninfo copy echo elif else encoding endif "       \
	"errverbose f getenv h help if l list o out p password print prompt pset " \
	"q qecho quit r reset restrict set setenv sf sv t timing unrestrict "      \
	"unset w warn write x z"

/*
 * Return where a command ends: at the end of the line, or the next backslash.
 */
static int
command_end(const Lexer *lexer, Token name)
{
	char quote = '\0';
	int i;

	if (token_is_any(name, "copy !"))
		return line_end(lexer->data, name.end, lexer->end);

	for (i = name.end; i < lexer->end && !is_newline(lexer->data[i]); i++)
	{
		char c = lexer->data[i];
		bool last = i + 1 == lexer->end || is_newline(lexer->data[i + 1]);

		if (c == '\\' && !quote)
			return !last && lexer->data[i + 1] == '\\' ? i + 2 : i;
		if (c == '\\' && quote == '\'' && !last)
			i++;
		else if (c == quote)
			quote = '\0';
		else if (!quote && strchr("'\"`", c))
			quote = c;
	}
	return i;
}

/* Advance past the FROM or TO of \copy, and return that word. */
static Token
find_direction(Lexer *lexer)
{
	int depth = 0;
	Token token;

	do
	{
		token = lexer_next(lexer);
		depth += token_nesting(token);
	} while (token.kind != TOKEN_END &&
			 (depth > 0 || !token_is_any(token, "from to")));
	return token;
}

bool
psql_command_at(const Lexer *lexer, int offset, PsqlCommand *command)
{
	Lexer rest = {lexer->data, offset + 1, lexer->end};
	Token name;

	if (rest.offset == rest.end || (!is_name_start(rest.data[rest.offset]) &&
									rest.data[rest.offset] != '!'))
		return false;
	name = lexer_next(&rest);
	*command = (PsqlCommand){.name = name};
	command->sends = token_is_any(name, SENDING_COMMANDS);

	/* The \d commands are too many to list. */
	if (!command->sends &&
		!token_is_any(name, INCLUDING_COMMANDS " " OTHER_COMMANDS) &&
		!(*name.chars == 'd' && name.end - name.start <= 4))
		return false;

	rest.end = command_end(lexer, name);
	command->span = (Span){offset, rest.end};
	command->expects_data = token_is(name, "copy") &&
							token_is(find_direction(&rest), "from") &&
							token_is(lexer_next(&rest), "stdin");
	return true;
}

const char *
psql_hidden_sql(const PsqlCommand *command)
{
	if (token_is(command->name, "gexec"))
		return "\\gexec runs SQL that is only known when the query has run";
	if (token_is_any(command->name, INCLUDING_COMMANDS))
		return psprintf("\\%s runs another file, which is not read here",
						token_name(command->name));
	return NULL;
}

/*
 * We replace the file name by STDIN and drop the options, since neither affects
 * any finding.
 */
Text *
psql_copy_statement(const Text *text, const PsqlCommand *command)
{
	Lexer lexer =
		lexer_over(text, (Span){command->name.end, command->span.end});
	Text *copy;

	if (!token_is(command->name, "copy"))
		return NULL;
	find_direction(&lexer);
	copy = text_derive(text);
	text_append(copy, "COPY", strlen("COPY"), command->span.start,
				RUN_REPLACED);
	text_copy(copy, command->name.end, lexer.offset);
	text_append(copy, " STDIN", strlen(" STDIN"), lexer.offset, RUN_REPLACED);
	return copy;
}

/* :name, :'name' or :"name" */
typedef struct PsqlVariable
{
	int end;
	char quote;
	char *name;
} PsqlVariable;

/* Read a variable reference that starts at a colon, or return false. */
static bool
read_reference(const Text *text, int colon, int limit, PsqlVariable *reference)
{
	const char *data = text->data;
	int start = colon + 1;
	char quote = '\0';
	int end;

	if (start < limit && (data[start] == '\'' || data[start] == '"'))
		quote = data[start++];
	for (end = start; end < limit && is_name_char(data[end]);)
		end++;
	if (end == start || is_digit(data[start]) ||
		(quote && (end == limit || data[end] != quote)))
		return false;
	*reference = (PsqlVariable){end + (quote != '\0'), quote,
								pnstrdup(data + start, end - start)};
	return true;
}

/* Quote a variable's value as a literal or a name, or not if "quote" is NUL. */
static const char *
quote_value(const char *value, char quote)
{
	if (quote == '\'')
		return quote_literal_cstr(value);
	return quote == '"' ? quote_identifier(value) : value;
}

/* Append a quoted argument of \set, and return the offset after it. */
static int
append_quoted(StringInfo value, const char *data, int i, int end)
{
	for (i++; i < end; i++)
	{
		bool doubled = i + 1 < end && data[i] == '\'' && data[i + 1] == '\'';

		if (doubled || (data[i] == '\\' && i + 1 < end && data[i + 1] == '\''))
			i++;
		else if (data[i] == '\'')
			break;
		appendStringInfoChar(value, data[i]);
	}
	return i + 1;
}

/*
 * Concatenate the arguments of \set, as psql does.  Returns NULL if one is not
 * known until the script runs.
 */
static char *
joined_arguments(Psql *psql, const Text *text, int i, int end)
{
	StringInfoData value;
	PsqlVariable reference;

	initStringInfo(&value);
	while (i < end && text->data[i] != '\\')
	{
		char c = text->data[i];

		if (c == '`')
			return NULL;
		if (c == '\'')
			i = append_quoted(&value, text->data, i, end);
		else if (c == ':' && read_reference(text, i, end, &reference))
		{
			const char *known = variable_value(psql->variables, reference.name);

			if (!known || value.len + strlen(known) > PSQL_MAX_VALUE)
				return NULL;
			appendStringInfoString(&value, quote_value(known, reference.quote));
			i = reference.end;
		}
		else if (!is_blank(text->data[i++]))
			appendStringInfoChar(&value, c);
	}
	return value.data;
}

/* Apply \set or \unset. */
static void
set_variable(Psql *psql, const Text *text, const PsqlCommand *command)
{
	Lexer lexer =
		lexer_over(text, (Span){command->name.end, command->span.end});
	Token token = lexer_next(&lexer);
	const char *value = NULL;
	char *name;

	if (token.kind != TOKEN_WORD)
		return;
	name = token_name(token);

	/*
	 * We do not know whether an \if is taken, so nothing under it changes a
	 * variable that has a value.  A \set there usually supplies a default.
	 */
	if (psql->open_ifs > 0 && variable_value(psql->variables, name))
		return;
	if (token_is(command->name, "set"))
		value = joined_arguments(psql, text, token.end, lexer.end);
	variable_set(psql->variables, name, value);
}

/* Track a command's effect on the variables, and on the nesting of \if. */
void
psql_apply(Psql *psql, const Text *text, const PsqlCommand *command)
{
	if (token_is_any(command->name, "set unset"))
		set_variable(psql, text, command);
	else if (token_is(command->name, "if"))
		psql->open_ifs++;
	else if (token_is(command->name, "endif") && psql->open_ifs > 0)
		psql->open_ifs--;
}

/* Append a variable's value, or a dummy if it has none. */
static void
append_reference(Psql *psql, Text *result, int colon,
				 const PsqlVariable *reference)
{
	const char *value = variable_value(psql->variables, reference->name);
	TextRunKind kind = value ? RUN_REPLACED : RUN_DUMMY;

	if (!value)
		value =
			variable_dummy(psql->variables, reference->name,
						   psprintf(reference->quote == '"' ? ":\"%s\"" : ":%s",
									reference->name));
	value = quote_value(value, reference->quote);
	text_append(result, value, strlen(value), colon, kind);
}

/*
 * Could this colon be SQL syntax, as in a[low:high] or JSON_OBJECT(key:value),
 * and not the start of a variable?
 */
static bool
may_be_syntax(Token previous, int enclosures)
{
	return enclosures > 0 &&
		   (previous.kind != TOKEN_SYMBOL || token_nesting(previous) < 0);
}

Text *
psql_expand(Psql *psql, const Text *text, Span span)
{
	Text *result = text_derive(text);
	Lexer lexer = lexer_over(text, span);
	Token previous = {0};
	Token token;
	int copied = span.start;
	int enclosures = 0;

	for (; (token = lexer_next(&lexer)).kind != TOKEN_END; previous = token)
	{
		PsqlCommand command;
		PsqlVariable reference;

		enclosures += token_is_any(token, "[ json_object json_objectagg") -
					  token_is(token, "]");
		if (token_is(token, "\\") &&
			psql_command_at(&lexer, token.start, &command))
		{
			text_copy(result, copied, token.start);
			psql_apply(psql, text, &command);
			copied = lexer.offset = command.span.end;
		}
		else if (token_is(token, ":") &&
				 read_reference(text, token.start, span.end, &reference) &&
				 (variable_value(psql->variables, reference.name) ||
				  !may_be_syntax(previous, enclosures)))
		{
			text_copy(result, copied, token.start);
			append_reference(psql, result, token.start, &reference);
			copied = lexer.offset = reference.end;
		}
	}
	text_copy(result, copied, span.end);
	return result;
}
