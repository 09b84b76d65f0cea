/*
 * render.c
 *		Turning a statement's rows into jsonb.
 *
 * A row is rendered as to_jsonb() does, but the same whatever the session's
 * settings: its result may be replayed to any other session.  Changing settings
 * costs more than the insert itself, so the commonest types are done by hand.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"

#include "compat.h"
#include "key/json.h"
#include "write/render.h"

static const struct
{
	const char *name;
	const char *value;
} pinned_settings[] = {
	{"TimeZone", "UTC"},		   {"DateStyle", "ISO"},
	{"IntervalStyle", "iso_8601"}, {"extra_float_digits", "1"},
	{"bytea_output", "hex"},
};

/* Returns the nesting level at which to undo it. */
static int
pin_settings(void)
{
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(pinned_settings); i++)
		(void) set_config_option(
			pinned_settings[i].name, pinned_settings[i].value, PGC_USERSET,
			PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return level;
}

/* Render a value without regard to any setting, if its type is a common one. */
static bool
render_common(Datum datum, Oid type, JsonbValue *value)
{
	const int utc = 0;
	text *string;

	switch (type)
	{
		case BOOLOID:
			*value = json_boolean(DatumGetBool(datum));
			return true;
		case INT2OID:
			*value = json_numeric(int64_to_numeric(DatumGetInt16(datum)));
			return true;
		case INT4OID:
			*value = json_numeric(int64_to_numeric(DatumGetInt32(datum)));
			return true;
		case INT8OID:
			*value = json_numeric(int64_to_numeric(DatumGetInt64(datum)));
			return true;
		case NUMERICOID:
			*value = json_numeric(DatumGetNumeric(datum));
			return !numeric_is_nan(value->val.numeric) &&
				   !numeric_is_inf(value->val.numeric);
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			string = DatumGetTextPP(datum);
			*value = json_counted_string(VARDATA_ANY(string),
										 (int) VARSIZE_ANY_EXHDR(string));
			return true;
		case UUIDOID:
			*value = json_string(
				DatumGetCString(DirectFunctionCall1(uuid_out, datum)));
			return true;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			*value = json_string(JsonEncodeDateTime(NULL, datum, type, &utc));
			return true;
		case JSONBOID:
			*value = json_root(DatumGetJsonbP(datum));
			return true;
		default:
			return false;
	}
}

static JsonbValue
render_any(Datum datum, Oid type)
{
	FmgrInfo function;

	json_function_for(&function, F_TO_JSONB, type);
	return json_root(DatumGetJsonbP(FunctionCall1(&function, datum)));
}

Jsonb *
render_row(TupleTableSlot *row)
{
	int count = row->tts_tupleDescriptor->natts;
	JsonbPair *members = palloc(count * sizeof(JsonbPair));
	int pinned_level = 0;
	JsonbValue object;

	slot_getallattrs(row);
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);
		JsonbValue value = json_null();

		if (!row->tts_isnull[i] &&
			!render_common(row->tts_values[i], column->atttypid, &value))
		{
			if (pinned_level == 0)
				pinned_level = pin_settings();
			value = render_any(row->tts_values[i], column->atttypid);
		}
		members[i].key = json_string(NameStr(column->attname));
		members[i].value = json_expand(value);
	}
	if (pinned_level != 0)
		AtEOXact_GUC(true, pinned_level);
	object = json_object_of(members, count);
	return JsonbValueToJsonb(&object);
}
