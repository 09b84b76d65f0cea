/*
 * json_argument.c
 *		Reading the JSON arguments of the linter, with errors that name the key.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/json.h"

#include "lint/engine/json_argument.h"

/* Most bytes of an invalid value that an error message quotes */
#define QUOTED_LENGTH 60

static Field *
make_field(const char *key, const char *path, JsonbValue value)
{
	Field *field = palloc(sizeof(Field));

	*field = (Field){key, path, value};
	return field;
}

/* Make the Field for a whole argument.  "path" names it in messages. */
Field *
field_root(Jsonb *jsonb, const char *path)
{
	JsonbValue value;

	if (!JsonbExtractScalar(&jsonb->root, &value))
		JsonbToJsonbValue(jsonb, &value);
	return make_field(NULL, path, value);
}

/* Return a field's value as JSON text. */
static char *
field_json(const Field *field)
{
	Jsonb *jsonb = JsonbValueToJsonb(unconstify(JsonbValue *, &field->value));

	return JsonbToCString(NULL, &jsonb->root, VARSIZE(jsonb));
}

/* Raise the error "<path> must be <expected>, not <value>". */
void
field_invalid(const Field *field, const char *expected)
{
	const char *json = field_json(field);
	int length = pg_mbcliplen(json, strlen(json), QUOTED_LENGTH);

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be %s, not %.*s%s", field->path, expected, length,
				   json, json[length] ? "..." : ""));
}

/*
 * Raise an error for an unknown key.  "keys" lists the valid ones, for a hint.
 */
void
field_unknown(const Field *field, const char *keys)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized key %s", field->path),
			errhint("The keys here are %s.", keys));
}

/* Return a member's path for messages: object.key, or object["key"]. */
static const char *
member_path(const Field *object, const char *key)
{
	StringInfoData quoted;

	if (*key && key[strspn(key, "abcdefghijklmnopqrstuvwxyz_-$")] == '\0')
		return psprintf("%s.%s", object->path, key);

	initStringInfo(&quoted);
	escape_json(&quoted, key);
	return psprintf("%s[%s]", object->path, quoted.data);
}

/*
 * List an object's members, shorter keys first, leaving out any that is null.
 */
List *
field_members(const Field *field)
{
	List *members = NIL;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;
	const char *key = "";

	if (field->value.type != jbvBinary ||
		!JsonContainerIsObject(field->value.val.binary.data))
		field_invalid(field, "an object");

	iterator = JsonbIteratorInit(field->value.val.binary.data);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_KEY)
			key = pnstrdup(value.val.string.val, value.val.string.len);
		else if (token == WJB_VALUE && value.type != jbvNull)
			members = lappend(members,
							  make_field(key, member_path(field, key), value));
	}
	return members;
}

/* List an array's elements as Fields.  Any other value is an error. */
List *
field_elements(const Field *field)
{
	List *elements = NIL;
	JsonbContainer *array;

	if (field->value.type != jbvBinary ||
		!JsonContainerIsArray(field->value.val.binary.data))
		field_invalid(field, "an array");

	array = field->value.val.binary.data;
	for (uint32 i = 0; i < JsonContainerSize(array); i++)
	{
		CHECK_FOR_INTERRUPTS();
		elements = lappend(
			elements, make_field(NULL, psprintf("%s[%u]", field->path, i),
								 *getIthJsonbValueFromContainer(array, i)));
	}
	return elements;
}

/* List the elements of an array, or the words of a comma-separated string. */
List *
field_names(const Field *field)
{
	List *names = NIL;
	char *rest;

	if (field->value.type != jbvString)
		return field_elements(field);

	for (char *word = strtok_r(field_string(field), ", \t\r\n", &rest); word;
		 word = strtok_r(NULL, ", \t\r\n", &rest))
	{
		JsonbValue value = {.type = jbvString,
							.val.string = {strlen(word), word}};

		names = lappend(names, make_field(NULL, field->path, value));
	}
	return names;
}

/*
 * Does a member have this key?  We accept "-" for "_", as in the command's
 * flags.
 */
bool
field_is(const Field *field, const char *key)
{
	const char *given = field->key;

	while (*key && (*given == *key || (*given == '-' && *key == '_')))
	{
		given++;
		key++;
	}
	return *given == '\0' && *key == '\0';
}

bool
field_boolean(const Field *field)
{
	if (field->value.type != jbvBool)
		field_invalid(field, "true or false");
	return field->value.val.boolean;
}

char *
field_string(const Field *field)
{
	if (field->value.type != jbvString)
		field_invalid(field, "a string");
	return pnstrdup(field->value.val.string.val, field->value.val.string.len);
}

/* Return a string, a number or a boolean as text. */
char *
field_scalar(const Field *field)
{
	if (!IsAJsonbScalar(&field->value))
		field_invalid(field, "a string, a number or a boolean");
	return field->value.type == jbvString ? field_string(field)
										  : field_json(field);
}

/*
 * Return the index of the field's value among the choices, or raise an error.
 * NULL choices are skipped.
 */
int
field_choice(const Field *field, const char *const *choices, int count,
			 const char *expected)
{
	const char *given =
		field->value.type == jbvString ? field_string(field) : "";

	for (int i = 0; i < count; i++)
	{
		if (choices[i] != NULL && strcmp(choices[i], given) == 0)
			return i;
	}
	field_invalid(field, expected);
}
