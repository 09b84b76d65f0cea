/*
 * values.c
 *		Making up a value of a type, as text.
 *
 * A value depends only on the Wish, and never on the clock, so that every run
 * makes the same rows.
 */
#include "postgres.h"

#include <ctype.h>

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "rehearsal/attempt.h"
#include "rehearsal/rows/pattern.h"
#include "rehearsal/rows/values.h"

PG_FUNCTION_INFO_V1(idemkey_sample_value);

#define PAST "2020-01-01"
#define FUTURE "2090-01-01"
#define LONGEST_STRING 10000

#define wishes(wish, what) ((wish).hint != NULL && (wish).hint->kind == (what))

/* Forms to try on a type that we know nothing of, such as an extension's */
static const char *const other_forms[] = {
	"%d",		  "a%d",	  "a=>%d",		 "(%d,1)", "((%d,1),(0,0))",
	"<(%d,1),1>", "{%d,1,0}", "POINT(%d 1)", "%d/0",   "08:00:2b:01:02:%02d",
	"$.a%d"};

typedef struct TypedText
{
	Oid type;
	int32 typmod;
	const char *text;
} TypedText;

Datum
value_parse(Oid type, int32 typmod, const char *text)
{
	Oid function;
	Oid parameter;

	getTypeInputInfo(type, &function, &parameter);
	return OidInputFunctionCall(function, unconstify(char *, text), parameter,
								typmod);
}

static Wish
without_hints(Wish wish, int step)
{
	return (Wish){wish.name, wish.variant + step};
}

/* The distance from a hint's bound.  The first variant is the nearest value. */
static int
offset_of(Wish wish)
{
	int distance = wish.variant + (wish.hint != NULL && wish.hint->exclusive);

	return wishes(wish, HINT_BELOW) ? -distance : distance;
}

static const char *
bound_of(Wish wish)
{
	return wishes(wish, HINT_ABOVE) || wishes(wish, HINT_BELOW)
			   ? wish.hint->text
			   : NULL;
}

/* Like "Title3".  The capital lets a test such as "x <> lower(x)" find it. */
static char *
usual_string(Wish wish)
{
	const char *name = wish.name ? wish.name : "key";
	StringInfoData text;

	initStringInfo(&text);
	if (wish.variant >= FIRST_ODD_VARIANT)
		return match_for_regex((const char *[]){"[a-z]{3}", "[A-Z]{2}", "[0-9]",
												"[a-z]{12}"}[wish.variant % 4],
							   wish.variant / 4);

	for (const char *c = name; *c != '\0'; c++)
	{
		if (!IS_HIGHBIT_SET(*c) && isalnum((unsigned char) *c))
			appendStringInfoChar(&text, text.len ? *c : pg_ascii_toupper(*c));
	}
	appendStringInfo(&text, "%d%s", wish.variant + 1,
					 strstr(name, "mail") ? "@example.com" : "");
	return text.data;
}

/* Pad or cut a made-up string.  We keep its end, which has its number. */
static char *
with_length(const char *text, int length)
{
	int have = (int) strlen(text);
	char *result;

	length = Max(Min(length, LONGEST_STRING), 0);
	if (have >= length)
		return pstrdup(text + have - length);
	result = memset(palloc(length + 1), 'a', length);
	memcpy(result + length - have, text, have + 1);
	return result;
}

static const char *
string_value(int32 typmod, Wish wish)
{
	const char *text = wish.hint ? wish.hint->text : NULL;
	char *usual = usual_string(wish);
	int room = typmod - VARHDRSZ;

	if (wishes(wish, HINT_LIKE))
		return match_for_like(text, wish.variant);
	if (wishes(wish, HINT_REGEX))
		return match_for_regex(text, wish.variant);
	if (wishes(wish, HINT_LENGTH))
		return with_length(usual,
						   (int) strtol(text, NULL, 10) + wish.hint->exclusive);
	if (wishes(wish, HINT_SEPARATOR))
		return psprintf("%1$d%2$s2%2$s3%2$s4", wish.variant + 1, text);
	if (wishes(wish, HINT_ABOVE) && text != NULL)
		return psprintf("%s%d", text, wish.variant);
	if (wishes(wish, HINT_CAST) && OidIsValid(TypenameGetTypid(text)))
		return value_for(TypenameGetTypid(text), -1, without_hints(wish, 0));
	return room > 0 && strlen(usual) > room ? with_length(usual, room) : usual;
}

static const char *
number_value(Wish wish)
{
	Datum bound;

	if (bound_of(wish) == NULL && wish.variant >= FIRST_ODD_VARIANT)
		return psprintf("%d",
						wish.variant % 2 ? wish.variant : wish.variant / 2 % 3);
	if (bound_of(wish) == NULL)
		return psprintf("%d", wish.variant + 1);

	bound = value_parse(NUMERICOID, -1, bound_of(wish));
	return numeric_normalize(DatumGetNumeric(DirectFunctionCall2(
		numeric_add, bound,
		NumericGetDatum(int64_to_numeric(offset_of(wish))))));
}

/* Times near a bound are minutes apart, so that they fit a day's partition. */
static const char *
time_value(Oid type, Wish wish)
{
	const char *start = wishes(wish, HINT_ABOVE) ? FUTURE : PAST;
	int64 unit =
		bound_of(wish) && type != DATEOID ? USECS_PER_MINUTE : USECS_PER_DAY;
	TimestampTz time;

	if (type == TIMEOID || type == TIMETZOID)
		return psprintf("%02d:%02d", wish.variant % HOURS_PER_DAY,
						wish.variant / HOURS_PER_DAY % MINS_PER_HOUR);
	time = DatumGetTimestampTz(value_parse(
		TIMESTAMPTZOID, -1, bound_of(wish) ? bound_of(wish) : start));
	if (!TIMESTAMP_NOT_FINITE(time))
		time += offset_of(wish) * unit;
	return pstrdup(timestamptz_to_str(time));
}

static const char *
enum_value(Oid type, Wish wish)
{
	CatCList *labels =
		SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	const char *label = "";

	if (labels->n_members > 0)
	{
		HeapTuple tuple =
			&labels->members[wish.variant % labels->n_members]->tuple;

		label = pstrdup(NameStr(((Form_pg_enum) GETSTRUCT(tuple))->enumlabel));
	}
	ReleaseSysCacheList(labels);
	return label;
}

/*
 * Quote a part of an array, a range or a row.  JSON's escapes serve for those.
 */
static const char *
quoted(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	escape_json(&out, text);
	return out.data;
}

static const char *
array_value(Oid element, int32 typmod, Wish wish)
{
	const char *text = wish.hint ? wish.hint->text : NULL;
	bool is_element = wishes(wish, HINT_EQUAL) || wishes(wish, HINT_JSON) ||
					  wishes(wish, HINT_SEPARATOR);

	if (is_element && text[0] == '{')
		return text;
	if (is_element)
		return psprintf("{%s}", quoted(text));
	return psprintf("{%s,%s}",
					quoted(value_for(element, typmod, without_hints(wish, 0))),
					quoted(value_for(element, typmod, without_hints(wish, 1))));
}

/* Ranges of different variants do not overlap, for an exclusion constraint. */
static const char *
range_value(Oid type, Wish wish)
{
	Oid subtype = get_range_subtype(type);

	wish.variant %= FIRST_ODD_VARIANT - 1;
	return psprintf("[%s,%s)",
					quoted(value_for(subtype, -1, without_hints(wish, 0))),
					quoted(value_for(subtype, -1, without_hints(wish, 1))));
}

static const char *
row_value(Oid type, Wish wish)
{
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (!field->attisdropped)
			appendStringInfo(&text, "%s%s", text.len > 0 ? "," : "",
							 quoted(value_for(field->atttypid, field->atttypmod,
											  without_hints(wish, 0))));
	}
	return psprintf("(%s)", text.data);
}

/*
 * A scalar in JSON is a number unless a hint says, since any cast takes that.
 */
static const char *
json_scalar(Wish wish)
{
	const char *text;

	if (wishes(wish, HINT_JSON))
		return wish.hint->text;
	if (wishes(wish, HINT_NULL))
		return "null";
	if (wish.hint == NULL || bound_of(wish) != NULL)
		return number_value(wish);
	text = wishes(wish, HINT_EQUAL) ? wish.hint->text : string_value(-1, wish);
	if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0 ||
		strcmp(text, "null") == 0 || (*text != '\0' && strchr("\"{[", *text)))
		return text;
	return quoted(text);
}

/* Build the part of a document that is "depth" keys along the hints' paths. */
static const char *
json_value(Wish wish, int depth)
{
	List *inner = NIL;
	List *members = NIL;
	StringInfoData text;

	check_stack_depth();
	wish.hint = NULL;
	foreach_ptr (Hint, hint, wish.hints)
	{
		if (list_length(hint->path) > depth)
			inner = lappend(inner, hint);
		else if (hint->kind != HINT_PRESENT && hint->kind != HINT_JOINED &&
				 (hint->kind != HINT_CAST || depth > 0) && wish.hint == NULL)
			wish.hint = hint;
	}
	if (inner == NIL && wish.hint == NULL && depth == 0)
		return psprintf("{\"n\": %d}", wish.variant + 1);
	if (inner == NIL)
		return json_scalar(wish);

	initStringInfo(&text);
	while (inner != NIL)
	{
		const char *key = list_nth(((Hint *) linitial(inner))->path, depth);
		List *others = NIL;

		members = NIL;
		foreach_ptr (Hint, hint, inner)
		{
			if (strcmp(list_nth(hint->path, depth), key) == 0)
				members = lappend(members, hint);
			else
				others = lappend(others, hint);
		}
		wish.hints = members;
		if (strcmp(key, "0") == 0)
			return psprintf("[%s]", json_value(wish, depth + 1));
		appendStringInfo(&text, "%s%s: %s", text.len > 0 ? ", " : "",
						 quoted(key), json_value(wish, depth + 1));
		inner = others;
	}
	return psprintf("{%s}", text.data);
}

static const char *
vector_value(int32 dimensions, Wish wish)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "[%d", wish.variant + 1);
	for (int i = 1; i < dimensions; i++)
		appendStringInfoString(&text, ",1");
	return psprintf("%s]", text.data);
}

static void
parse_literal(void *arg)
{
	const TypedText *literal = arg;

	value_parse(literal->type, literal->typmod, literal->text);
}

static const char *
value_of_other_type(Oid type, int32 typmod, Wish wish)
{
	const char *name = format_type_be(type);
	int number = wish.variant + 1;
	TypedText literal = {type, typmod};

	if (type == UUIDOID)
		return psprintf("00000000-0000-4000-8000-%012d", number);
	if (type == BYTEAOID || type == TSVECTOROID || type == XMLOID)
		return string_value(-1, wish);
	if (strstr(name, "vector") != NULL || strstr(name, "halfvec") != NULL)
		return vector_value(typmod, wish);

	for (int i = 0; i < lengthof(other_forms); i++)
	{
		literal.text = psprintf(other_forms[i], number % 100);
		if (attempt(parse_literal, &literal, false) == NULL)
			break;
	}
	return literal.text;
}

const char *
value_for(Oid type, int32 typmod, Wish wish)
{
	char category;
	bool preferred;

	check_stack_depth();
	type = getBaseTypeAndTypmod(type, &typmod);
	get_type_category_preferred(type, &category, &preferred);

	if (type == JSONOID || type == JSONBOID)
		return json_value(wish, 0);
	if (type_is_array(type))
		return array_value(get_element_type(type), typmod, wish);
	if (wish.hint != NULL && wish.hint->path != NIL &&
		category == TYPCATEGORY_STRING)
		return json_value(wish, 0);
	if (wishes(wish, HINT_EQUAL))
		return wish.hint->text;
	if (type_is_multirange(type))
		return psprintf("{%s}", range_value(get_multirange_range(type), wish));

	switch (category)
	{
		case TYPCATEGORY_BOOLEAN:
			return wish.variant % 2 ? "true" : "false";
		case TYPCATEGORY_NUMERIC:
			return number_value(wish);
		case TYPCATEGORY_STRING:
			return string_value(typmod, wish);
		case TYPCATEGORY_DATETIME:
			return time_value(type, wish);
		case TYPCATEGORY_TIMESPAN:
			return psprintf("%d hours", wish.variant + 1);
		case TYPCATEGORY_ENUM:
			return enum_value(type, wish);
		case TYPCATEGORY_RANGE:
			return range_value(type, wish);
		case TYPCATEGORY_COMPOSITE:
			return row_value(type, wish);
		case TYPCATEGORY_NETWORK:
			return psprintf("192.0.2.%d", wish.variant % 250 + 1);
		case TYPCATEGORY_BITSTRING:
			return match_for_regex(
				psprintf("[01]{%d}", typmod > 0 ? typmod : 8), wish.variant);
		default:
			return value_of_other_type(type, typmod, wish);
	}
}

/* sample_value(type oid) RETURNS text, for the arguments of old code's calls */
Datum
idemkey_sample_value(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(
		cstring_to_text(value_for(PG_GETARG_OID(0), -1, (Wish){0})));
}
