/*
 * audit.c
 *		Recording in idemkey.audit who resolved an effect or released a key.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "ledger/audit.h"
#include "ledger/row.h"

static Datum
name_of(Oid role)
{
	return CStringGetTextDatum(GetUserNameFromId(role, false));
}

/*
 * Add a row to idemkey.audit for an operator's action on "record".  Pass 0 as
 * "attempt" if there is none.  We log the session's current role rather than
 * the owner of any SECURITY DEFINER function that is running.
 */
void
audit_record(const char *action, const Record *record, int attempt,
			 const char *outcome, text *note)
{
	Datum values[AUDIT_COLUMNS] = {
		[AUDIT_RECORDED_AT] = TimestampTzGetDatum(GetCurrentTimestamp()),
		[AUDIT_LOGIN] = name_of(GetSessionUserId()),
		[AUDIT_ROLE] = name_of(GetOuterUserId()),
		[AUDIT_ACTION] = CStringGetTextDatum(action),
		[AUDIT_OPERATION] = CStringGetTextDatum(record->operation),
		[AUDIT_SCOPE] = PointerGetDatum(record->id.scope),
		[AUDIT_KEY] = PointerGetDatum(record->id.key),
		[AUDIT_ATTEMPT] = Int32GetDatum(attempt),
		[AUDIT_OUTCOME] = CStringGetTextDatum(outcome),
		[AUDIT_NOTE] = PointerGetDatum(note),
	};
	bool nulls[AUDIT_COLUMNS] = {
		[AUDIT_OPERATION] = record->operation[0] == '\0',
		[AUDIT_ATTEMPT] = attempt == 0,
	};

	row_put(TABLE_AUDIT, NULL, values, nulls);
}

/* Fetch the operator's "note" argument, which must not be null or blank. */
text *
audit_note_argument(FunctionCallInfo fcinfo, int argno)
{
	char *note =
		PG_ARGISNULL(argno) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(argno));

	if (note[strspn(note, " \t\n\r\f\v")] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("note must not be blank"),
				errdetail("It is kept in idemkey.audit, as the reason."));
	return cstring_to_text(note);
}
