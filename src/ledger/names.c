/*
 * names.c
 *		Lists of columns, roles or prefixes, which SQL gives as arrays.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "ledger/names.h"

/* The C strings of a text[].  "what" names it in an error. */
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
