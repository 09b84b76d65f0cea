/*
 * audit.c
 *		Keeping who settled an effect, when and why.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "ledger/audit.h"
#include "ledger/table.h"

static Datum
name_of(Oid role)
{
	return CStringGetTextDatum(GetUserNameFromId(role, false));
}

/* The role is the session's, not that of a SECURITY DEFINER wrapper. */
void
audit_resolution(const Record *record, int attempt, const char *outcome,
				 text *note)
{
	Datum values[AUDIT_COLUMNS] = {
		[AUDIT_RECORDED_AT] = TimestampTzGetDatum(GetCurrentTimestamp()),
		[AUDIT_LOGIN] = name_of(GetSessionUserId()),
		[AUDIT_ROLE] = name_of(GetOuterUserId()),
		[AUDIT_ACTION] = CStringGetTextDatum("resolve"),
		[AUDIT_OPERATION] = CStringGetTextDatum(record->operation),
		[AUDIT_SCOPE] = PointerGetDatum(record->id.scope),
		[AUDIT_KEY] = PointerGetDatum(record->id.key),
		[AUDIT_ATTEMPT] = Int32GetDatum(attempt),
		[AUDIT_OUTCOME] = CStringGetTextDatum(outcome),
		[AUDIT_NOTE] = PointerGetDatum(note),
	};

	own_table_put(TABLE_AUDIT, NULL, values, NULL);
}
