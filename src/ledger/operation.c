/*
 * operation.c
 *		Building, checking and comparing the names of operations.
 *
 * The operation of an insert is its table's qualified name, rather than the
 * OID, which a restore would change.  Whether a name gets quoted depends on the
 * server's keyword list and on quote_all_identifiers, so names that differ only
 * in unnecessary quotes must compare equal.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "argument.h"
#include "ledger/operation.h"

PG_FUNCTION_INFO_V1(idemkey_operation_name);

/* Return the operation name for inserts into a table, such as public.orders. */
char *
operation_of_table(Oid table)
{
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(table)), get_rel_name(table));
}

/*
 * Check the length of an operation name given by the caller, and return it
 * without unnecessary quotes, the form under which policies are stored.
 */
const char *
operation_named(const text *name)
{
	char *operation = text_to_cstring(name);

	if (operation[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("operation must not be empty"));
	if (strlen(operation) > OPERATION_MAX_LENGTH)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				errmsg("operation is too long"),
				errdetail("It has %zu bytes, and the limit is %d.",
						  strlen(operation), OPERATION_MAX_LENGTH));
	return operation_plain(operation);
}

/*
 * Remove the quotes from each dot-separated part that has only lower-case
 * letters, digits and underscores: public."order" becomes public.order.  The
 * result may be "name" itself.
 */
const char *
operation_plain(const char *name)
{
	StringInfoData plain;
	bool quoted = false;

	if (strchr(name, '"') == NULL)
		return name;

	initStringInfo(&plain);
	for (const char *next = name; *next != '\0'; next++)
	{
		if (*next == '"' && !quoted && (next == name || next[-1] == '.'))
		{
			int length =
				(int) strspn(next + 1, "abcdefghijklmnopqrstuvwxyz0123456789_");
			const char *end = next + 1 + length;

			if (*end == '"' && (end[1] == '.' || end[1] == '\0'))
			{
				appendBinaryStringInfo(&plain, next + 1, length);
				next = end;
				continue;
			}
		}
		quoted ^= *next == '"';
		appendStringInfoChar(&plain, *next);
	}
	return plain.data;
}

bool
operations_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0 ||
		   strcmp(operation_plain(a), operation_plain(b)) == 0;
}

/* operation_name(operation): the name under which its policy is stored */
Datum
idemkey_operation_name(PG_FUNCTION_ARGS)
{
	text *name = DatumGetTextPP(argument_required(fcinfo, 0, "operation"));

	PG_RETURN_TEXT_P(cstring_to_text(operation_named(name)));
}
