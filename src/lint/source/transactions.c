/*
 * transactions.c
 *		Which sections of a file its runner runs in a transaction.
 */
#include "postgres.h"

#include "lint/source/state.h"

/* Is the runner's own transaction in force, as far as the file says? */
static bool
has_runner_transaction(const Script *script, const Section *section)
{
	const ScriptState *state = script->state;

	if (script->runner->transaction == RUNNER_NONE || section->no_transaction)
		return false;

	/*
	 * If a marker's option decides, a down section obeys only its own marker.
	 */
	if (section->down && script->runner->transaction_option)
		return true;

	/* No runner reads our own comment, so it counts only if we know of none. */
	if (script->runner->transaction == RUNNER_ASSUMED)
		return !state->comments.no_transaction;
	return !state->layout.no_transaction && state->detected == 0;
}

/* Does the runner send BEGIN before the section, and COMMIT after it? */
bool
section_is_wrapped(const Script *script, const Section *section)
{
	if (section->is_recorded)
		return !section->no_transaction;
	if (script->transaction != TRANSACTION_AUTO)
		return script->transaction == TRANSACTION_ON;
	return script->runner->transaction == RUNNER_WRAPS &&
		   has_runner_transaction(script, section);
}

/*
 * Does the runner send several statements of the section in one query?  For a
 * runner that has no transaction to turn off, the option "off" says that it has
 * been told to send them separately.
 */
bool
section_is_one_query(const Script *script, const Section *section)
{
	return section->one_query && section->count > 1 &&
		   (script->transaction != TRANSACTION_OFF ||
			script->runner->transaction != RUNNER_NONE);
}

/* Does the section start in a transaction block? */
bool
section_is_atomic(const Script *script, const Section *section)
{
	if (section_is_wrapped(script, section) ||
		section_is_one_query(script, section))
		return true;
	return script->transaction == TRANSACTION_AUTO &&
		   has_runner_transaction(script, section) &&
		   (script->runner->transaction != RUNNER_IMPLICIT ||
			section->count > 1);
}

/* Does the transaction of the section before this one end here? */
bool
section_begins(const Script *script, const Section *section)
{
	return section->begins || !section_is_wrapped(script, section);
}
