/*
 * escape.c
 *		Escaping users' text for a terminal, for JSON and for SQL.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "cli/base/escape.h"

/* Return a character's length in bytes, or -1 if it is not valid UTF-8. */
static int
character_length(const char *text)
{
	const unsigned char *bytes = (const unsigned char *) text;
	int length = pg_utf_mblen(bytes);

	if (strnlen(text, length) < length || !pg_utf8_islegal(bytes, length))
		return -1;
	return length;
}

/* Would the character control a terminal, break a line, or reorder text? */
static bool
is_control(pg_wchar code)
{
	return code < 0x20 || (code >= 0x7F && code <= 0x9F) ||
		   (code >= 0x2028 && code <= 0x202E) ||
		   (code >= 0x2066 && code <= 0x2069);
}

int
append_visible(StringInfo out, const char **text)
{
	const char *start = *text;
	int length = character_length(start);
	int before = out->len;
	pg_wchar code = length < 0 ? (unsigned char) *start
							   : utf8_to_unicode((const unsigned char *) start);

	*text += Max(length, 1);
	if (length < 0 || is_control(code))
	{
		appendStringInfo(out, length > 1 ? "\\u%04X" : "\\x%02X", code);
		return out->len - before;
	}
	appendBinaryStringInfo(out, start, length);
	return pg_encoding_dsplen(PG_UTF8, start);
}

/* Escape what is unsafe to print.  keep_lines spares newlines and tabs. */
static char *
visible_except(const char *text, bool keep_lines)
{
	StringInfoData out;

	initStringInfo(&out);
	while (*text != '\0')
	{
		if (keep_lines && text[0] == '\r' && text[1] == '\n')
			text++;
		else if ((*text >= ' ' && *text <= '~') ||
				 (keep_lines && (*text == '\n' || *text == '\t')))
			appendStringInfoCharMacro(&out, *text++);
		else
			append_visible(&out, &text);
	}
	return out.data;
}

char *
visible(const char *text)
{
	return visible_except(text, false);
}

char *
visible_lines(const char *text)
{
	return visible_except(text, true);
}

char *
valid_utf8(const char *text)
{
	char *result = pg_strdup("");

	while (*text != '\0')
	{
		int length = pg_encoding_verifymbstr(PG_UTF8, text, strlen(text));
		char *before = result;

		if (text[length] == '\0')
			result = psprintf("%s%s", before, text);
		else
			result = psprintf("%s%.*s\\x%02X", before, length, text,
							  (unsigned char) text[length]);
		text += length + (text[length] != '\0');
		pg_free(before);
	}
	return result;
}

/* Append one character of "length" bytes, escaped for a JSON string. */
static void
append_json_character(StringInfo out, const char *text, int length)
{
	pg_wchar code = utf8_to_unicode((const unsigned char *) text);

	if (code == '"' || code == '\\')
		appendStringInfoChar(out, '\\');
	if (code == '\n')
		appendStringInfoString(out, "\\n");
	else if (code == '\r')
		appendStringInfoString(out, "\\r");
	else if (code == '\t')
		appendStringInfoString(out, "\\t");
	else if (is_control(code))
		appendStringInfo(out, "\\u%04x", code);
	else
		appendBinaryStringInfo(out, text, length);
}

void
append_json(StringInfo out, const char *text)
{
	if (text == NULL)
	{
		appendStringInfoString(out, "null");
		return;
	}
	appendStringInfoChar(out, '"');
	while (*text != '\0')
	{
		int length = 0;

		while (text[length] >= ' ' && text[length] <= '~' &&
			   text[length] != '"' && text[length] != '\\')
			length++;
		if (length > 0)
			appendBinaryStringInfo(out, text, length);
		else
		{
			length = pg_utf_mblen((const unsigned char *) text);
			append_json_character(out, text, length);
		}
		text += length;
	}
	appendStringInfoChar(out, '"');
}

void
print_json(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	append_json(&out, text);
	fputs(out.data, stdout);
	pg_free(out.data);
}

char *
quoted_name(const char *name)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '"');
	for (const char *p = name; *p != '\0'; p++)
		appendBinaryStringInfo(&out, *p == '"' ? "\"\"" : p, *p == '"' ? 2 : 1);
	appendStringInfoChar(&out, '"');
	return out.data;
}

char *
quoted_literal(const char *text)
{
	return psprintf("E'%s'", escape_single_quotes_ascii(text));
}
