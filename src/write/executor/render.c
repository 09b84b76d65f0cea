/*
 * render.c
 *		Turning a statement's rows into jsonb.
 *
 * A row is rendered as to_jsonb() does, but the same whatever the session's
 * settings: its result may be replayed to any other session.  Changing settings
 * costs more than the insert itself, so the commonest types are done by hand.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "key/json.h"
#include "key/json_writer.h"
#include "write/executor/render.h"

/* How many times larger than its jsonb a value is taken to be, at most */
#define MAX_SHRINKAGE 4

typedef struct OutputColumn
{
	JsonbValue name;
	int number; /* in the row, from zero */
} OutputColumn;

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
			json_check_size(toast_raw_datum_size(datum), "result");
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
			json_check_size(toast_raw_datum_size(datum), "result");
			*value = json_root(DatumGetJsonbP(datum));
			return true;
		default:
			return false;
	}
}

static void render_value(JsonWriter *writer, Datum datum, bool isnull, Oid type,
						 int *pinned_level);

/* One dimension of an array, and those within it */
static void
render_dimension(JsonWriter *outer, ArrayType *array, int dimension,
				 ArrayIterator elements, int *pinned_level)
{
	int count = ARR_NDIM(array) > 0 ? ARR_DIMS(array)[dimension] : 0;
	JsonWriter writer = json_open(outer, JB_FARRAY, count);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey element", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int i = 0; i < count; i++)
	{
		Datum element;
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		if (dimension + 1 < ARR_NDIM(array))
			render_dimension(&writer, array, dimension + 1, elements,
							 pinned_level);
		else if (array_iterate(elements, &element, &isnull))
			render_value(&writer, element, isnull, ARR_ELEMTYPE(array),
						 pinned_level);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	json_close(&writer);
}

/* to_jsonb() would hold all the elements in memory before we could count them.
 */
static void
render_array(JsonWriter *writer, ArrayType *array, int *pinned_level)
{
	json_check_size(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) *
						sizeof(JEntry),
					"result");
	render_dimension(writer, array, 0, array_create_iterator(array, 0, NULL),
					 pinned_level);
}

/*
 * A value shrinks by little when it becomes jsonb, so one that is far past the
 * limit is refused before it is converted.
 */
static void
render_other(JsonWriter *writer, Datum datum, Oid type, int *pinned_level)
{
	FmgrInfo function;

	if (get_typlen(type) == -1)
		json_check_size(toast_raw_datum_size(datum) / MAX_SHRINKAGE, "result");
	if (type_is_array_domain(type))
	{
		render_array(writer, DatumGetArrayTypeP(datum), pinned_level);
		return;
	}

	if (*pinned_level == 0)
		*pinned_level = pin_settings();
	json_function_for(&function, F_TO_JSONB, type);
	json_write(writer,
			   json_root(DatumGetJsonbP(FunctionCall1(&function, datum))));
}

static void
render_value(JsonWriter *writer, Datum datum, bool isnull, Oid type,
			 int *pinned_level)
{
	JsonbValue value = json_null();

	if (isnull || render_common(datum, type, &value))
		json_write(writer, value);
	else
		render_other(writer, datum, type, pinned_level);
	json_check_size(writer->out->len, "result");
}

static inline int
compare_columns(const OutputColumn *a, const OutputColumn *b)
{
	int order = json_compare_names(&a->name, &b->name);

	return order != 0 ? order : a->number - b->number;
}

#define ST_SORT sort_columns
#define ST_ELEMENT_TYPE OutputColumn
#define ST_COMPARE(a, b) compare_columns(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
render_column(JsonWriter *writer, TupleTableSlot *row, int number,
			  int *pinned_level)
{
	render_value(writer, row->tts_values[number], row->tts_isnull[number],
				 TupleDescAttr(row->tts_tupleDescriptor, number)->atttypid,
				 pinned_level);
}

static Datum
column_as_jsonb(TupleTableSlot *row, int number, int *pinned_level)
{
	JsonWriter document = json_begin(makeStringInfo());

	render_column(&document, row, number, pinned_level);
	return JsonbPGetDatum(json_finish(&document));
}

/* An object has one member of a name, which is enough if the values are equal.
 */
static void
check_same_value(TupleTableSlot *row, const OutputColumn *a,
				 const OutputColumn *b, int *pinned_level)
{
	if (!DatumGetBool(DirectFunctionCall2(
			jsonb_eq, column_as_jsonb(row, a->number, pinned_level),
			column_as_jsonb(row, b->number, pinned_level))))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			errmsg(
				"result has several columns named \"%s\", with different values",
				json_cstring(&a->name)),
			errhint("Give each a name of its own with AS."));
}

/* Put the columns in jsonb's order, one of each name, and count them. */
static int
list_columns(TupleTableSlot *row, OutputColumn *columns, int *pinned_level)
{
	TupleDesc descriptor = row->tts_tupleDescriptor;
	int count = 0;

	for (int i = 0; i < descriptor->natts; i++)
		columns[i] = (OutputColumn){
			json_string(NameStr(TupleDescAttr(descriptor, i)->attname)), i};
	sort_columns(columns, descriptor->natts);

	for (OutputColumn *each = columns; each < columns + descriptor->natts;
		 each++)
	{
		if (each + 1 < columns + descriptor->natts &&
			json_compare_names(&each->name, &each[1].name) == 0)
			check_same_value(row, each, each + 1, pinned_level);
		else
			columns[count++] = *each;
	}
	return count;
}

/* This leaves garbage in the current memory context. */
Jsonb *
render_row(TupleTableSlot *row)
{
	OutputColumn *columns =
		palloc(row->tts_tupleDescriptor->natts * sizeof(OutputColumn));
	JsonWriter document = json_begin(makeStringInfo());
	JsonWriter object;
	int pinned_level = 0; /* pin_settings() has not been needed yet */
	int count;

	slot_getallattrs(row);
	count = list_columns(row, columns, &pinned_level);
	object = json_open(&document, JB_FOBJECT, count);
	for (int i = 0; i < count; i++)
		json_write(&object, columns[i].name);
	for (int i = 0; i < count; i++)
		render_column(&object, row, columns[i].number, &pinned_level);

	if (pinned_level != 0)
		AtEOXact_GUC(true, pinned_level);
	return json_finish(&document);
}
