/*
 * try_call.c
 *		Calling a built-in input function on text that may be invalid.
 */
#include "postgres.h"

#include "fmgr.h"

#include "lint/model/try_call.h"

/*
 * Call a built-in type's input or typmod input function, and return false if it
 * raises a data exception.  Those functions hold no resources but memory, so we
 * need no subtransaction to clean up after them.
 */
bool
try_call(Oid function, Datum first, Oid second, Datum *result)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool accepted = true;

	PG_TRY();
	{
		*result = OidFunctionCall3(function, first, ObjectIdGetDatum(second),
								   Int32GetDatum(-1));
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		accepted = false;
	}
	PG_END_TRY();
	return accepted;
}
