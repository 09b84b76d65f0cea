/*
 * json.c
 *		A JSON document as a tree that remembers its lines.
 */
#include "postgres_fe.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#include "cli/base/escape.h"
#include "cli/base/json.h"
#include "cli/base/message.h"

/* The limit on nesting, which bounds the parser's recursion and ours */
#define MAX_DEPTH 32

#define MAX_QUOTED_BYTES 40

typedef struct JsonParser
{
	JsonLexContext *lexer;
	const char *file;
	Json *open[MAX_DEPTH]; /* the value being read, and its ancestors */
	int depth;
} JsonParser;

/* Make a value.  "text" is a scalar's text, or NULL for a container. */
Json *
json_make(JsonKind kind, const char *text)
{
	Json *json = pg_malloc0(sizeof(Json));

	json->kind = kind;
	json->text = text;
	return json;
}

/* Add a value to the tree.  The lexer must be at its first token. */
static void
open_value(JsonParser *parser, const char *key)
{
	Json *json = json_make(JSON_NULL, "null");

	json->key = key;
	json->file = parser->file;
	json->line = parser->lexer->line_number;
	if (parser->depth == MAX_DEPTH)
		fail("%s:%d: JSON is nested too deeply", json->file, json->line);
	if (parser->depth > 0)
		array_append(&parser->open[parser->depth - 1]->children, json);
	parser->open[parser->depth++] = json;
}

/* Return the value that is being read. */
static Json *
current(void *state)
{
	JsonParser *parser = state;

	return parser->open[parser->depth - 1];
}

static JsonActionResult
object_start(void *state)
{
	current(state)->kind = JSON_OBJECT;
	JSON_ACTION_RETURN();
}

static JsonActionResult
array_start(void *state)
{
	current(state)->kind = JSON_ARRAY;
	JSON_ACTION_RETURN();
}

/* Parser callback: begin an object's member, and refuse a duplicate key. */
static JsonActionResult
field_start(void *state, char *key, bool isnull)
{
	JsonParser *parser = state;

	if (json_get(current(state), key))
		fail("%s:%d: key \"%s\" is given twice", parser->file,
			 parser->lexer->line_number, key);
	open_value(parser, pg_strdup(key));
	JSON_ACTION_RETURN();
}

static JsonActionResult
element_start(void *state, bool isnull)
{
	open_value(state, NULL);
	JSON_ACTION_RETURN();
}

static JsonActionResult
element_end(void *state, bool isnull)
{
	((JsonParser *) state)->depth--;
	JSON_ACTION_RETURN();
}

static JsonActionResult
field_end(void *state, char *key, bool isnull)
{
	element_end(state, isnull);
	JSON_ACTION_RETURN();
}

/* Parser callback: give the current value its text and kind. */
static JsonActionResult
scalar(void *state, char *token, JsonTokenType type)
{
	Json *json = current(state);

	json->text = pg_strdup(token);
	if (type != JSON_TOKEN_NULL)
		json->kind = type == JSON_TOKEN_STRING ? JSON_STRING : JSON_LITERAL;
	JSON_ACTION_RETURN();
}

/* Report a syntax error.  json_errdetail() is backend-only in some versions. */
static void
fail_to_parse(const JsonParser *parser)
{
	const char *token = parser->lexer->token_start;
	int line = parser->lexer->line_number;

	if (token == NULL || *token == '\0')
		fail("%s:%d: invalid JSON: the file ends too early", parser->file,
			 line);
	fail("%s:%d: invalid JSON at or near \"%.*s\"%s", parser->file, line,
		 (int) Min(strcspn(token, "\r\n"), MAX_QUOTED_BYTES), token,
		 strchr("/#]}'", *token)
			 ? "\nJSON has no comments, trailing commas or single quotes."
			 : "");
}

/* Parse a document, and return whether it is valid. */
static bool
parse(JsonParser *parser, char *text)
{
	JsonSemAction actions = {.semstate = parser,
							 .object_start = object_start,
							 .array_start = array_start,
							 .object_field_start = field_start,
							 .object_field_end = field_end,
							 .array_element_start = element_start,
							 .array_element_end = element_end,
							 .scalar = scalar};

	parser->lexer =
		makeJsonLexContextCstringLen(NULL, text, strlen(text), PG_UTF8, true);
	open_value(parser, NULL);
	return pg_parse_json(parser->lexer, &actions) == JSON_SUCCESS;
}

/* Parse a document, or exit with an error.  "file" names it in messages. */
Json *
json_parse(char *text, const char *file)
{
	JsonParser parser = {.file = file};

	if (!parse(&parser, text))
		fail_to_parse(&parser);
	return parser.open[0];
}

/* Likewise, but return NULL for a syntax error. */
Json *
json_try_parse(char *text, const char *file)
{
	JsonParser parser = {.file = file};

	return parse(&parser, text) ? parser.open[0] : NULL;
}

/* Return the index of an object's member, or -1. */
static int
position_of(const Json *object, const char *key)
{
	for (int i = 0; i < object->children.count; i++)
	{
		if (strcmp(((Json *) object->children.items[i])->key, key) == 0)
			return i;
	}
	return -1;
}

Json *
json_get(const Json *object, const char *key)
{
	int position = position_of(object, key);

	return position < 0 ? NULL : object->children.items[position];
}

Json *
json_set(Json *object, const char *key, Json *value)
{
	int position = position_of(object, key);

	value->key = key;
	if (position < 0)
		array_append(&object->children, value);
	else
		object->children.items[position] = value;
	return value;
}

/* Write an object or an array, with its brackets. */
static void
write_children(StringInfo out, const Json *json)
{
	appendStringInfoChar(out, json->kind == JSON_OBJECT ? '{' : '[');
	for (int i = 0; i < json->children.count; i++)
	{
		const Json *child = json->children.items[i];

		if (i > 0)
			appendStringInfoChar(out, ',');
		if (json->kind == JSON_OBJECT)
		{
			append_json(out, valid_utf8(child->key));
			appendStringInfoChar(out, ':');
		}
		json_write(out, child);
	}
	appendStringInfoChar(out, json->kind == JSON_OBJECT ? '}' : ']');
}

void
json_write(StringInfo out, const Json *json)
{
	if (json->kind == JSON_OBJECT || json->kind == JSON_ARRAY)
		write_children(out, json);
	else if (json->kind == JSON_STRING)
		append_json(out, valid_utf8(json->text));
	else
		appendStringInfoString(out, json->text);
}

/* Serialize a value as a new string. */
char *
json_text(const Json *json)
{
	StringInfoData text;

	initStringInfo(&text);
	json_write(&text, json);
	return text.data;
}
