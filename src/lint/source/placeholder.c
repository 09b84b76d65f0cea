/*
 * placeholder.c
 *		Template placeholders such as ${name}, and the variables that fill
 *		them.
 *
 * Runners substitute ${name} and {{ name }} before anything reads the SQL, even
 * within quotes, and so do we.  A placeholder with no value is replaced by a
 * "dummy", __name__, which parses as an identifier, part of one, part of a
 * literal, or a value.  parse.c handles the places where the grammar needs
 * something else.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/memutils.h"

#include "lint/source/lexer.h"
#include "lint/source/placeholder.h"

#define MAX_PLACEHOLDER 200
#define MAX_DUMMY 40

typedef struct Entry
{
	const char *key;
	const char *value;
	char status;
} Entry;

/*
 * We use simplehash, since dynahash would need a memory context for each file.
 */
#define SH_PREFIX names
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE const char *
#define SH_KEY key
#define SH_HASH_KEY(table, key) string_hash(key, NAMEDATALEN)
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* The tables are made when first needed, since most files need neither. */
struct Variables
{
	MemoryContext context;
	names_hash *values;
	names_hash *spellings; /* maps a dummy to its placeholder */
};

typedef struct Placeholder
{
	int end;
	const char *name;
	const char *fallback; /* its value if the variable has none */
} Placeholder;

/* Names match in any case, and only as far as an identifier's length. */
static void
make_key(char *key, const char *name)
{
	strlcpy(key, name, NAMEDATALEN);
	for (; *key; key++)
		*key = pg_ascii_tolower(*key);
}

static const char *
look_up(names_hash *table, const char *name)
{
	char key[NAMEDATALEN];
	Entry *entry;

	if (!table)
		return NULL;
	make_key(key, name);
	entry = names_lookup(table, key);
	return entry ? entry->value : NULL;
}

static void
store(Variables *variables, names_hash **table, const char *name,
	  const char *value)
{
	char key[NAMEDATALEN];
	Entry *entry;
	bool found;

	if (!*table)
		*table = names_create(variables->context, 4, NULL);
	make_key(key, name);
	entry = names_insert(*table, key, &found);
	if (!found)
		entry->key = MemoryContextStrdup(variables->context, key);
	entry->value =
		value ? MemoryContextStrdup(variables->context, value) : NULL;
}

Variables *
variables_create(List *definitions)
{
	Variables *variables = palloc0(sizeof(Variables));

	variables->context = CurrentMemoryContext;
	foreach_ptr (DefElem, definition, definitions)
		variable_set(variables, definition->defname, strVal(definition->arg));
	return variables;
}

const char *
variable_value(Variables *variables, const char *name)
{
	return look_up(variables->values, name);
}

void
variable_set(Variables *variables, const char *name, const char *value)
{
	store(variables, &variables->values, name, value);
}

/*
 * A dummy is in lower case, so that it is the same identifier with or
 * without quotes.  It has two underscores in a row only at its ends, so that
 * placeholders_restore() can find where it stops.
 */
char *
variable_dummy(Variables *variables, const char *name, const char *spelling)
{
	char *dummy = palloc(MAX_DUMMY + 1);
	int length = 2;

	dummy[0] = dummy[1] = '_';
	for (; *name && length < MAX_DUMMY - 2; name++)
		if (is_name_char(*name) && *name != '_' && !IS_HIGHBIT_SET(*name))
			dummy[length++] = pg_ascii_tolower(*name);
		else if (dummy[length - 1] != '_')
			dummy[length++] = '_';
	if (length > 2 && dummy[length - 1] == '_')
		length--;
	strlcpy(dummy + length, "__", 3);

	if (!look_up(variables->spellings, dummy))
		store(variables, &variables->spellings, dummy, spelling);
	return dummy;
}

/* Return the text from "start" up to "closer" on the same line, or NULL. */
static char *
enclosed(const Text *file, int start, const char *closer)
{
	int limit = Min(file->length, start + MAX_PLACEHOLDER);
	int length = strlen(closer);

	for (int i = start; i + length <= limit; i++)
	{
		if (memcmp(file->data + i, closer, length) == 0)
			return pnstrdup(file->data + start, i - start);
		if (strchr("{}\r\n", file->data[i]))
			break;
	}
	return NULL;
}

/*
 * Is this "$" the end of an opening dollar quote?  Then, as in $${a}$$ or
 * $x${a}$x$, the braces are an array literal and not a placeholder.
 */
static bool
ends_opening_quote(const Text *file, int dollar, int end)
{
	int start = dollar - 1;

	while (start >= 0 && is_name_char(file->data[start]))
		start--;
	return start >= 0 && file->data[start] == '$' &&
		   (start == 0 || file->data[start - 1] != '$') &&
		   file->length - end > dollar - start &&
		   memcmp(file->data + start, file->data + end, dollar - start + 1) ==
			   0;
}

/* ${name}, ${flyway:name} or ${name:-fallback} */
static bool
read_dollar_braces(const Text *file, int start, Placeholder *result)
{
	char *name = enclosed(file, start + 2, "}");
	char *fallback;

	if (!name || !is_name_start(*name))
		return false;
	*result = (Placeholder){start + strlen(name) + 3, name};
	if ((fallback = strstr(name, ":-")))
	{
		*fallback = '\0';
		result->fallback = fallback + 2;
	}
	for (; *name; name++)
		if (!is_name_char(*name) && !strchr(".:-", *name))
			return false;
	return !ends_opening_quote(file, start, result->end);
}

static bool
is_alone_on_line(const Text *file, int start, int end)
{
	while (start > 0 && is_blank(file->data[start - 1]))
		start--;
	while (end < file->length && is_blank(file->data[end]))
		end++;
	return (start == 0 || is_newline(file->data[start - 1])) &&
		   (end == file->length || is_newline(file->data[end]));
}

/*
 * Find the variable's name between double braces: the first quoted string if
 * there is one, or else the first word.
 */
static char *
name_in_action(const char *action)
{
	const char *quote = strpbrk(action, "\"'");

	if (quote)
		return pnstrdup(quote + 1, strcspn(quote + 1, "\"'"));
	action += strspn(action, ".$");
	return pnstrdup(action, strcspn(action, " \t|"));
}

/* {{ name }}, {{ .Name }} or {{ index .Options "Name" }}, but not {{a,b}} */
static bool
read_double_braces(const Text *file, int start, Placeholder *result)
{
	const char *inside = enclosed(file, start + 2, "}}");
	const char *action;
	Lexer lexer;
	Token first;

	if (!inside || inside[strcspn(inside, ",(")] == ',')
		return false;
	action = inside + strspn(inside, "- \t");
	lexer = (Lexer){action, 0, strlen(action)};
	first = lexer_next_or_comment(&lexer);
	*result = (Placeholder){start + strlen(inside) + 4, name_in_action(action)};

	/*
	 * Blank out a template's control lines, so that we check every branch, as
	 * we do in a DO block.
	 */
	if ((first.kind == TOKEN_COMMENT ||
		 token_is_any(first, "if else end range with")) &&
		is_alone_on_line(file, start, result->end))
	{
		result->name = "";
		result->fallback = " ";
		return true;
	}
	return first.kind == TOKEN_WORD || token_is(first, ".");
}

/* Append a placeholder's value, or its fallback, or else its dummy. */
static void
append_value(Text *text, Variables *variables, int start,
			 const Placeholder *placeholder)
{
	const char *value = variable_value(variables, placeholder->name);
	TextRunKind kind = RUN_REPLACED;

	if (!value)
		value = placeholder->fallback;
	if (!value)
	{
		value = variable_dummy(
			variables, placeholder->name,
			pnstrdup(text->parent->data + start, placeholder->end - start));
		kind = RUN_DUMMY;
	}
	text_append(text, value, strlen(value), start, kind);
}

/* Substitute all placeholders.  Returns the file itself if it has none. */
const Text *
placeholders_fill(Variables *variables, const Text *file)
{
	const char *end = file->data + file->length;
	MemoryContext scratch;
	Text *text = NULL;
	int copied = 0;

	if (!memchr(file->data, '{', file->length))
		return file;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "idemkey placeholder",
									ALLOCSET_SMALL_SIZES);

	for (const char *p = file->data; (p = memchr(p, '{', end - p)); p++)
	{
		int start = p - file->data - 1;
		Placeholder placeholder;
		MemoryContext outer;

		CHECK_FOR_INTERRUPTS();
		if (start < copied || (p[-1] != '$' && p[-1] != '{'))
			continue;
		if (!text)
			text = text_derive(file);

		outer = MemoryContextSwitchTo(scratch);
		if (p[-1] == '$' ? read_dollar_braces(file, start, &placeholder)
						 : read_double_braces(file, start, &placeholder))
		{
			text_copy(text, copied, start);
			append_value(text, variables, start, &placeholder);
			copied = placeholder.end;
		}
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);

	if (copied == 0)
		return file;
	text_copy(text, copied, file->length);
	return text;
}

/* If a dummy starts at p, return its placeholder and set *length. */
static const char *
spelling_at(Variables *variables, const char *p, int *length)
{
	char dummy[MAX_DUMMY + 1] = "";
	const char *end;

	if (p[0] != '_' || p[1] != '_')
		return NULL;
	strncpy(dummy, p, MAX_DUMMY);
	if (!(end = strstr(dummy + 2, "__")))
		return NULL;
	*length = end + 2 - dummy;
	dummy[*length] = '\0';
	return look_up(variables->spellings, dummy);
}

/* Is a dummy used as a schema, or as the role after TO in GRANT or OWNER TO? */
static bool
is_used_as_name(const char *sql, const char *dummy, int length)
{
	const char *before = dummy;

	while (before > sql && is_blank(before[-1]))
		before--;
	return dummy[length] == '.' ||
		   (before < dummy && before - sql > 2 && !is_name_char(before[-3]) &&
			pg_strncasecmp(before - 2, "to", 2) == 0 &&
			lexer_starts_with_any(
				(Lexer){sql, 0, dummy - sql},
				(const char *const[]){"grant", "alter", "do", NULL}));
}

const char *
placeholders_list(Variables *variables, const char *sql)
{
	StringInfoData list;

	if (!variables->spellings)
		return NULL;
	initStringInfo(&list);
	for (const char *p = sql; (p = strstr(p, "__")) != NULL;)
	{
		int length = 1;
		const char *spelling = spelling_at(variables, p, &length);

		if (spelling)
			appendStringInfo(&list, "%s %.*s %s\n",
							 is_used_as_name(sql, p, length) ? "name" : "other",
							 length, p, spelling);
		p += spelling ? length : 1;
	}
	return list.len > 0 ? list.data : NULL;
}

const char *
placeholders_restore(Variables *variables, const char *text)
{
	StringInfoData result;

	if (!variables->spellings || !strstr(text, "__"))
		return text;

	initStringInfo(&result);
	for (const char *p = text; *p;)
	{
		int length;
		bool quoted = *p == '\'';
		const char *spelling = spelling_at(variables, p + quoted, &length);

		/* psql does not substitute inside quotes, so write :'name' instead. */
		if (spelling && quoted && *spelling == ':' && p[length + 1] == '\'')
		{
			spelling += strspn(spelling, ":\"");
			appendStringInfo(&result, ":'%.*s'", (int) strcspn(spelling, "\""),
							 spelling);
			p += length + 2;
		}
		else if (spelling && !quoted)
		{
			appendStringInfoString(&result, spelling);
			p += length;
		}
		else
			appendStringInfoChar(&result, *p++);
	}
	return result.data;
}
