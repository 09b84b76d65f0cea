/*
 * release.c
 *		idemkey.release(): freeing a key that the wrong role has taken.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "argument.h"
#include "ledger/audit.h"
#include "ledger/progress.h"
#include "once/once.h"

PG_FUNCTION_INFO_V1(idemkey_release);

/*
 * Delete and audit the record if it has the role and state that the operator
 * named, and return whether we did.  Without that check, a repeated release()
 * would free the key again after its rightful user had applied it.  An open
 * claim is never released.
 */
static bool
release(Record *record, const char *role, const char *state, text *note)
{
	Progress progress = {0};

	if (record_is_outside(record))
		(void) progress_find(&record->id, SnapshotSelf, &progress);
	if (record->state == RECORD_CLAIMED || strcmp(record->role, role) != 0 ||
		strcmp(record_state_name(record_state_at(
				   record->state, progress.deadline, GetCurrentTimestamp())),
			   state) != 0)
		return false;

	record_delete(record);
	audit_record("release", record, progress.attempt,
				 psprintf("was %s, by role %s", state, role), note);
	return true;
}

/* release(scope, key, role, state, note) */
Datum
idemkey_release(PG_FUNCTION_ARGS)
{
	char *role = TextDatumGetCString(argument_required(fcinfo, 2, "role"));
	char *state = TextDatumGetCString(argument_required(fcinfo, 3, "state"));
	text *note = audit_note_argument(fcinfo, 4);
	Call call = {.id = call_id(fcinfo, 1, 0)};
	Turn turn;
	bool released;

	/* The scope is required: NULL must not default to idemkey.scope here. */
	(void) argument_required(fcinfo, 0, "scope");
	once_begin(&turn, &call, TO_OPERATE);
	released = turn.found && release(&turn.record, role, state, note);
	once_end(&turn);
	PG_RETURN_BOOL(released);
}
