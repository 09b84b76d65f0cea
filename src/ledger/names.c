/*
 * names.c
 *		Converting a text[] of columns, roles or key prefixes to a List.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "ledger/names.h"

/*
 * Convert a text[] to a List of C strings.  A null element is an error, whose
 * message calls the array "what".
 */
List *
names_of_array(Datum array, const char *what)
{
	ArrayType *plain = DatumGetArrayTypeP(array);
	List *strings = NIL;
	Datum *elements;
	int count;

	if (array_contains_nulls(plain))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not contain nulls", what));
	deconstruct_array(plain, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}
