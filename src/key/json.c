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
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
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
 * Return an array of an object's members, in jsonb's order.  Its length is
 * JsonContainerSize(object).
 */
JsonbPair *
json_members(JsonbContainer *object)
{
	JsonbPair *members = palloc(JsonContainerSize(object) * sizeof(JsonbPair));
	JsonbIterator *iterator = JsonbIteratorInit(object);
	JsonbValue bracket;

	JsonbIteratorNext(&iterator, &bracket, true);
	for (uint32 i = 0; i < JsonContainerSize(object); i++)
	{
		JsonbIteratorNext(&iterator, &members[i].key, true);
		JsonbIteratorNext(&iterator, &members[i].value, true);
	}
	pfree(iterator);
	return members;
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
	StringInfoData fields = {0};

	number.sent = DatumGetByteaP(
		DirectFunctionCall1(numeric_send, NumericGetDatum(numeric)));
	fields.data = VARDATA(number.sent);
	fields.len = (int) (VARSIZE(number.sent) - VARHDRSZ);

	number.ndigits = (uint16) pq_getmsgint(&fields, 2);
	number.weight = (int16) pq_getmsgint(&fields, 2);
	number.negative = pq_getmsgint(&fields, 2) != 0;
	number.scale = (uint16) pq_getmsgint(&fields, 2);
	number.digits = fields.data + fields.cursor;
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
