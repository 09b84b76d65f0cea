/*
 * parameter.c
 *		Turning JSON values into a statement's parameters.
 *
 * Values are converted as by jsonb_populate_record(), except that an integer
 * may be written as 1.0 and an unknown member is an error.  We cannot pass a
 * whole request to that function, because it would check the domain constraints
 * of the columns that the request omits.  We do use it for single values of
 * array and composite types.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "key/json.h"
#include "key/json_writer.h"
#include "write/executor/parameter.h"

/*
 * Look up how to convert JSON to "type".  "context" must last as long as the
 * Parameter does.
 */
void
parameter_init(Parameter *parameter, Oid type, MemoryContext context)
{
	Oid input;

	*parameter = (Parameter){.type = type, .base_typmod = -1};
	parameter->base_type = getBaseTypeAndTypmod(type, &parameter->base_typmod);
	parameter->structured = type_is_array(parameter->base_type) ||
							type_is_rowtype(parameter->base_type);
	getTypeInputInfo(parameter->base_type, &input, &parameter->input_argument);
	fmgr_info_cxt(input, &parameter->input, context);
}

static void check_members(Oid type, const JsonbValue *value);

/* Check that a JSON member names a field of row_type, and check its value. */
static void
check_member(Oid row_type, const JsonbPair *member)
{
	char *name = json_cstring(&member->key);
	Oid relid = get_typ_typrelid(row_type);
	AttrNumber field = get_attnum(relid, name);

	if (field <= InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" not found in data type %s", name,
					   format_type_be(row_type)));
	check_members(get_atttype(relid, field), &member->value);
}

/*
 * Raise an error if an object at any depth of "value" has a member that is not
 * a field of the corresponding composite type.  jsonb_populate_record() would
 * silently ignore a misspelt field.
 */
static void
check_members(Oid type, const JsonbValue *value)
{
	JsonbContainer *container = value->val.binary.data;
	Oid element_type;

	if (value->type != jbvBinary)
		return;
	type = getBaseType(type);
	element_type = get_element_type(type);

	if (JsonContainerIsObject(container) &&
		get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		JsonbPair *members = json_members(container);

		for (uint32 i = 0; i < JsonContainerSize(container); i++)
			check_member(type, &members[i]);
	}
	else if (JsonContainerIsArray(container) && type_is_rowtype(element_type))
	{
		for (uint32 i = 0; i < JsonContainerSize(container); i++)
		{
			JsonbValue *element = getIthJsonbValueFromContainer(container, i);
			bool is_row = element->type == jbvBinary &&
						  JsonContainerIsObject(element->val.binary.data);

			check_members(is_row ? element_type : type, element);
		}
	}
}

/*
 * Convert a JSON value to an array or composite type, by having
 * jsonb_populate_record() fill a record that has one column of that type.
 */
static Datum
populate(const Parameter *parameter, JsonbValue *value)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(1);
	JsonWriter document = json_begin(makeStringInfo());
	JsonWriter object = json_open(&document, JB_FOBJECT, 1);
	Datum column = 0;
	bool isnull = true;
	FmgrInfo function;
	Datum record;

	check_members(parameter->base_type, value);
	TupleDescInitEntry(descriptor, 1, "value", parameter->base_type,
					   parameter->base_typmod, 0);
	record = HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(descriptor), &column, &isnull));

	json_write(&object, json_string("value"));
	json_write(&object, *value);

	json_function_for(&function, F_JSONB_POPULATE_RECORD, RECORDOID);
	record = FunctionCall2(&function, record,
						   JsonbPGetDatum(json_finish(&document)));
	return GetAttributeByNum(DatumGetHeapTupleHeader(record), 1, &isnull);
}

/*
 * Return the text to pass to the input function of "type".  A JSON string loses
 * its quotes, unless the type is json.  For an integer type, 1.0 becomes 1.
 * Any other value is printed as JSON.
 */
static char *
input_text(Oid type, JsonbValue *value)
{
	Jsonb *jsonb;

	if (value->type == jbvString && type != JSONOID)
		return json_cstring(value);
	if (value->type == jbvNumeric &&
		(type == INT2OID || type == INT4OID || type == INT8OID))
		return numeric_normalize(value->val.numeric);

	jsonb = JsonbValueToJsonb(value);
	return JsonbToCString(NULL, &jsonb->root, (int) VARSIZE(jsonb));
}

/* Convert a non-null JSON value to the parameter's base type. */
static Datum
base_value(Parameter *parameter, JsonbValue *value)
{
	if (parameter->base_type == JSONBOID)
		return JsonbPGetDatum(JsonbValueToJsonb(value));
	if (parameter->structured)
		return populate(parameter, value);
	return InputFunctionCall(&parameter->input,
							 input_text(parameter->base_type, value),
							 parameter->input_argument, parameter->base_typmod);
}

/*
 * Convert a JSON value to the parameter's type, checking any domain
 * constraints.  JSON null becomes SQL NULL, even for json and jsonb.
 *
 * A type that is not built in may be or contain a domain whose constraint reads
 * a table.  That gets a new snapshot, which has a batch's earlier rows.
 */
Datum
parameter_from_json(Parameter *parameter, JsonbValue *value, bool *isnull)
{
	bool may_read = parameter->type >= FirstNormalObjectId;
	Datum datum = 0;

	if (may_read)
		PushActiveSnapshot(GetTransactionSnapshot());
	*isnull = value->type == jbvNull;
	if (!*isnull)
		datum = base_value(parameter, value);
	if (parameter->type != parameter->base_type)
		domain_check(datum, *isnull, parameter->type, &parameter->domain_cache,
					 parameter->input.fn_mcxt);
	if (may_read)
		PopActiveSnapshot();
	return datum;
}
