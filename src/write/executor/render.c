/*
 * render.c
 *		Turning a statement's rows into jsonb.
 *
 * A row is rendered as to_jsonb() would render it, except that the output never
 * depends on the session's settings, because the result may be replayed to any
 * other session.  Overriding the settings costs more than the insert itself, so
 * we convert the most common types directly and override only for the others.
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

/*
 * We assume that converting a value to jsonb shrinks it by at most this factor.
 */
#define MAX_SHRINKAGE 4

typedef struct OutputColumn
{
	JsonbValue name;
	int number;		/* position in the row, from zero */
	bool is_hidden; /* does the next column have the same name? */
} OutputColumn;

struct RowLayout
{
	int count;
	int distinct; /* how many are not hidden */
	OutputColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

/* The settings that affect to_jsonb(), and the values that we give them */
static const struct
{
	const char *name;
	const char *value;
} pinned_settings[] = {
	{"TimeZone", "UTC"},		   {"DateStyle", "ISO"},
	{"IntervalStyle", "iso_8601"}, {"extra_float_digits", "1"},
	{"bytea_output", "hex"},
};

/*
 * Apply pinned_settings.  Returns the GUC nesting level to pass to
 * AtEOXact_GUC() to restore the session's own values.
 */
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

/*
 * Convert a value of a common type to *value, without depending on any setting.
 * Returns false for other types, and for numeric NaN and infinity.
 */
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

/*
 * Write one dimension of an array as a JSON array, recursing into inner ones.
 */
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

/*
 * Write an array one element at a time, checking the size limit as we go.
 * to_jsonb() would build all the elements in memory before we could check.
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
 * Write a value that render_common() cannot handle, using to_jsonb() unless it
 * is an array.  A value far above the size limit is rejected before conversion,
 * since converting it could not shrink it enough.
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

/*
 * Write a value of any type as JSON.  *pinned_level is 0 until some value needs
 * pin_settings(), and then holds that function's result; render_row() restores
 * the settings at the end of the row.
 */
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

/*
 * Raise an error if two columns with the same name have different values.  A
 * jsonb object can keep only one of them, which is harmless only if they are
 * equal.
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

/*
 * Sort a result's columns in jsonb's key order.  The layout points into
 * "descriptor", which is NULL for a statement that returns no rows.
 */
RowLayout *
render_layout(TupleDesc descriptor)
{
	int count = descriptor != NULL ? descriptor->natts : 0;
	RowLayout *layout =
		palloc(offsetof(RowLayout, columns) + count * sizeof(OutputColumn));
	OutputColumn *columns = layout->columns;

	for (int i = 0; i < count; i++)
		columns[i] = (OutputColumn){
			json_string(NameStr(TupleDescAttr(descriptor, i)->attname)), i};
	sort_columns(columns, count);

	layout->count = layout->distinct = count;
	for (int i = 0; i + 1 < count; i++)
	{
		columns[i].is_hidden =
			json_compare_names(&columns[i].name, &columns[i + 1].name) == 0;
		if (columns[i].is_hidden)
			layout->distinct--;
	}
	return layout;
}

/*
 * Convert a row to a jsonb object with a member for each column of "layout".
 * This leaks memory, so call it in a short-lived context.
 */
Jsonb *
render_row(TupleTableSlot *row, const RowLayout *layout)
{
	const OutputColumn *end = layout->columns + layout->count;
	JsonWriter document = json_begin(makeStringInfo());
	JsonWriter object = json_open(&document, JB_FOBJECT, layout->distinct);
	int pinned_level = 0; /* 0 until pin_settings() is called */

	slot_getallattrs(row);
	for (const OutputColumn *each = layout->columns; each < end; each++)
	{
		if (each->is_hidden)
			check_same_value(row, each, each + 1, &pinned_level);
		else
			json_write(&object, each->name);
	}
	for (const OutputColumn *each = layout->columns; each < end; each++)
	{
		if (!each->is_hidden)
			render_column(&object, row, each->number, &pinned_level);
	}

	if (pinned_level != 0)
		AtEOXact_GUC(true, pinned_level);
	return json_finish(&document);
}
