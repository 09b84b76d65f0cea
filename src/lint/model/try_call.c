/*
 * try_call.c
 *		Asking a built-in type to read something that may be wrong.
 */
#include "postgres.h"

#include "fmgr.h"

#include "lint/model/try_call.h"

/*
 * Call a type's input or modifier input function, and return false if it
 * rejects the data.  These hold nothing but memory, so that no subtransaction
 * is needed to clean up after them.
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
