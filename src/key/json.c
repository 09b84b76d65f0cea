/*
 * json.c
 *		Reading requests and results: their limits, and the portable forms of
 *		their strings and numbers.
 *
 * The bytes of a jsonb value depend on the CPU and on the database's encoding.
 * Fingerprints and saved results must survive a move to another of either.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "key/json.h"

int idemkey_max_size = JSON_DEFAULT_MAX_SIZE;

void
json_check_size(Size size, const char *what)
{
	if (size > (Size) idemkey_max_size)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s is too large", what),
				errdetail("The limit, idemkey.max_size, is %d bytes.",
						  idemkey_max_size));
}

static void
json_check_depth(int depth, const char *what)
{
	if (depth > JSON_MAX_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s is nested too deeply", what),
				errdetail("The limit is %d levels.", JSON_MAX_DEPTH));
}

void
json_wrong_type(const char *what, const char *wanted, JsonbValue *value)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be a JSON %s", what, wanted),
			errdetail("It is a JSON %s.", JsonbTypeName(value)),
			value->type == jbvString
				? errhint("The client may have encoded it as JSON twice.")
				: 0);
}

static void
check_nesting(Jsonb *jsonb, const char *what)
{
	JsonbIterator *iterator = JsonbIteratorInit(&jsonb->root);
	JsonbIteratorToken token;
	JsonbValue value;
	int depth = 0;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT)
			json_check_depth(++depth, what);
		else if (token == WJB_END_ARRAY || token == WJB_END_OBJECT)
			depth--;
	}
}

/*
 * Detoast a jsonb datum, raising an error if it is too large or too deeply
 * nested.  The result is safe to walk recursively.
 */
Jsonb *
json_within_limits(Datum datum, const char *what)
{
	Jsonb *jsonb;

	json_check_size(toast_raw_datum_size(datum), what);
	jsonb = DatumGetJsonbP(datum);

	/*
	 * Each level needs a header and a JEntry, so a small value cannot be too
	 * deep.
	 */
	if (VARSIZE(jsonb) > JSON_MAX_DEPTH * (sizeof(uint32) + sizeof(JEntry)))
		check_nesting(jsonb, what);
	return jsonb;
}

/*
 * Return a whole document as a scalar or a jbvBinary, the same forms in which
 * jsonb's functions return a member.
 */
JsonbValue
json_root(Jsonb *jsonb)
{
	JsonbValue value;

	if (JB_ROOT_IS_SCALAR(jsonb))
		JsonbExtractScalar(&jsonb->root, &value);
	else
		JsonbToJsonbValue(jsonb, &value);
	return value;
}

/*
 * Read the value that "entry" describes, which starts at *offset in "data", and
 * advance *offset past it.  utils/jsonb.h describes the format.
 */
static inline void
read_entry(JEntry entry, char *data, uint32 *offset, JsonbValue *value)
{
	uint32 start = *offset;

	JBE_ADVANCE_OFFSET(*offset, entry);
	if (JBE_ISSTRING(entry))
		*value = json_counted_string(data + start, (int) (*offset - start));
	else if (JBE_ISNUMERIC(entry))
		*value = json_numeric((Numeric) (data + INTALIGN(start)));
	else if (JBE_ISBOOL(entry))
		*value = json_boolean(JBE_ISBOOL_TRUE(entry));
	else if (JBE_ISNULL(entry))
		*value = json_null();
	else
		*value = (JsonbValue){
			.type = jbvBinary,
			.val.binary = {(int) (*offset - INTALIGN(start)),
						   (JsonbContainer *) (data + INTALIGN(start))}};
}

/* Return where an object's names begin.  Its values follow them. */
static inline char *
object_data(JsonbContainer *object)
{
	return (char *) &object->children[(Size) JsonContainerSize(object) * 2];
}

/*
 * Return an array of an object's members, in jsonb's order.  Its length is
 * JsonContainerSize(object).  A JsonbIterator would take several times as long.
 */
JsonbPair *
json_members(JsonbContainer *object)
{
	uint32 count = JsonContainerSize(object);
	JsonbPair *members = palloc(count * sizeof(JsonbPair));
	char *data = object_data(object);
	uint32 offset = 0;

	for (uint32 i = 0; i < count; i++)
		read_entry(object->children[i], data, &offset, &members[i].key);
	for (uint32 i = 0; i < count; i++)
		read_entry(object->children[count + i], data, &offset,
				   &members[i].value);
	return members;
}

/* Do two objects have the same member names? */
bool
json_same_names(JsonbContainer *a, JsonbContainer *b)
{
	uint32 count = JsonContainerSize(a);

	return count == JsonContainerSize(b) &&
		   memcmp(a->children, b->children, count * sizeof(JEntry)) == 0 &&
		   memcmp(object_data(a), object_data(b),
				  getJsonbOffset(a, (int) count)) == 0;
}

/* Compare two member names in jsonb's order, which puts shorter names first. */
int
json_compare_names(const JsonbValue *a, const JsonbValue *b)
{
	if (a->val.string.len != b->val.string.len)
		return a->val.string.len - b->val.string.len;
	return memcmp(a->val.string.val, b->val.string.val, a->val.string.len);
}

void
json_check_array(Jsonb *jsonb, const char *what)
{
	JsonbValue root = json_root(jsonb);

	if (!JB_ROOT_IS_ARRAY(jsonb) || JB_ROOT_IS_SCALAR(jsonb))
		json_wrong_type(what, "array", &root);
}

/*
 * Split a number into sign, weight, scale and digits.  There are no leading or
 * trailing zero digits, so equal numbers differ at most in scale, and 1e100000
 * stays small.
 */
JsonNumber
json_number(Numeric numeric)
{
	JsonNumber number;
	uint16 fields[4];

	number.sent = DatumGetByteaP(
		DirectFunctionCall1(numeric_send, NumericGetDatum(numeric)));
	memcpy(fields, VARDATA(number.sent), sizeof(fields));

	number.ndigits = pg_ntoh16(fields[0]);
	number.weight = (int16) pg_ntoh16(fields[1]);
	number.negative = fields[2] != 0;
	number.scale = pg_ntoh16(fields[3]);
	number.digits = VARDATA(number.sent) + sizeof(fields);
	return number;
}

/*
 * Look up one of the server's polymorphic JSON functions.  They learn the type
 * of their first argument from the expression that calls them.
 */
void
json_function_for(FmgrInfo *function, Oid oid, Oid argument_type)
{
	FuncExpr *call = makeNode(FuncExpr);

	call->funcid = oid;
	call->args = list_make1(makeNullConst(argument_type, -1, InvalidOid));
	fmgr_info(oid, function);
	fmgr_info_set_expr((Node *) call, function);
}

/*
 * Convert a counted string to UTF-8, and update its length.  The result may be
 * the input.  A SQL_ASCII database has no known encoding, so its bytes pass.
 */
const char *
utf8_from_server(const char *string, int *length)
{
	int encoding = GetDatabaseEncoding();
	const char *converted;

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		return string;
	converted = pg_server_to_any(string, *length, PG_UTF8);
	if (converted != string)
		*length = (int) strlen(converted);
	return converted;
}

static inline bool
is_plain_ascii(const char *string, int length)
{
	for (int i = 0; i < length; i++)
	{
		if (string[i] == '\0' || IS_HIGHBIT_SET(string[i]))
			return false;
	}
	return true;
}

/* The reverse of utf8_from_server().  It also verifies the encoding. */
const char *
utf8_to_server(const char *string, int *length)
{
	int encoding =
		GetDatabaseEncoding() == PG_SQL_ASCII ? PG_SQL_ASCII : PG_UTF8;
	const char *converted;

	if (is_plain_ascii(string, *length))
		return string;
	converted = pg_any_to_server(string, *length, encoding);
	if (converted != string)
		*length = (int) strlen(converted);
	return converted;
}
