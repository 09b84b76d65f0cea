/*
 * bound.c
 *		Writing a statement's bound values into its text.
 *
 * The linter and a rehearsal take plain SQL.  Each literal has its parameter's
 * type, so that the statement resolves to the same functions and operators.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "lint/source/lexer.h"
#include "rehearsal/transcript/bound.h"

static const char *
literal_of(const ParamExternData *parameter)
{
	const char *type = format_type_with_typemod(parameter->ptype, -1);
	Oid output;
	bool is_varlena;

	if (parameter->isnull)
		return psprintf("NULL::%s", type);
	if (parameter->ptype == BOOLOID)
		return DatumGetBool(parameter->value) ? "true" : "false";
	if (parameter->ptype == INT4OID && DatumGetInt32(parameter->value) >= 0)
		return psprintf("%d", DatumGetInt32(parameter->value));

	getTypeOutputInfo(parameter->ptype, &output, &is_varlena);
	return psprintf(
		"%s::%s",
		quote_literal_cstr(OidOutputFunctionCall(output, parameter->value)),
		type);
}

/* Return the value that a token such as $1 stands for, or NULL. */
static const ParamExternData *
parameter_at(Token token, ParamListInfo values)
{
	long number = values && token.kind == TOKEN_WORD && *token.chars == '$'
					  ? strtol(token.chars + 1, NULL, 10)
					  : 0;

	return number >= 1 && number <= values->numParams
			   ? &values->params[number - 1]
			   : NULL;
}

/* Is this a place where the grammar takes a parameter, but not a cast? */
static bool
needs_parentheses(Token before, Token after)
{
	return token_is_any(before, "first next offset") ||
		   token_is_any(after, "[ .");
}

char *
statement_with_values(const char *query, Span span, ParamListInfo values)
{
	Lexer lexer = {query, span.start, span.end};
	Token previous = {.end = lexer_peek(&lexer).start};
	Token token;
	StringInfoData text;
	int length = 0;

	initStringInfo(&text);
	for (; (token = lexer_next(&lexer)).kind != TOKEN_END; previous = token)
	{
		const ParamExternData *parameter = parameter_at(token, values);
		int end = parameter ? token.start : token.end;

		appendBinaryStringInfo(&text, query + previous.end, end - previous.end);
		if (parameter != NULL)
			appendStringInfo(
				&text,
				needs_parentheses(previous, lexer_peek(&lexer)) ? "(%s)" : "%s",
				literal_of(parameter));
		if (!token_is(token, ";"))
			length = text.len;
	}
	text.data[length] = '\0';
	return text.data;
}
