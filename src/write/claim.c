/*
 * claim.c
 *		idemkey.claim() and idemkey.complete(): a key for a whole transaction.
 *
 * The work between the two calls spans statements, so we do not hold the key
 * lock for it.  Instead claim() inserts a placeholder record, and duplicates
 * wait for the transaction that inserted it.  claim_state.c makes sure that no
 * placeholder is ever committed, so one that we find under the key lock must be
 * this transaction's own.
 */
#include "postgres.h"

#include "ledger/packed.h"
#include "once/claim_state.h"
#include "once/once.h"
#include "once/tenants.h"

PG_FUNCTION_INFO_V1(idemkey_claim);
PG_FUNCTION_INFO_V1(idemkey_complete);

/* claim(operation, key, request, scope) */
Datum
idemkey_claim(PG_FUNCTION_ARGS)
{
	Call call = call_of_request(fcinfo);
	Answer answer = {0};
	Turn turn;

	once_admit(&turn, &call);
	if (turn.found)
		answer = (Answer){result_unpack(turn.record.result), true};
	else
	{
		ClaimState *state = claim_state_to_change();

		once_save(&turn, RECORD_CLAIMED, result_pack(NULL, 0));
		state->open_claims++;
		key_print(call.id.key, state->open_key);
	}
	once_end(&turn);

	/*
	 * After a replay, the transaction is under no key.  If the application
	 * ignores the replay and writes anyway, protected tables reject the write.
	 */
	keyed_from_now(answer.replayed ? NULL : &call.id);
	if (!answer.replayed && record_id_is_unscoped(&call.id))
		tenants_begin_claim(&turn.record);
	return call_answer(fcinfo, answer);
}

/*
 * Does this transaction have an open claim on the key?  complete() checks this
 * before it takes a turn, because the turn would wait for another transaction's
 * claim.
 */
static bool
is_our_claim(const RecordId *id)
{
	Record record;

	return claim_state()->open_claims > 0 && record_probe(id, &record) &&
		   record.state == RECORD_CLAIMED &&
		   !TransactionIdIsValid(record.inserter);
}

/* complete(key, result, scope) */
Datum
idemkey_complete(PG_FUNCTION_ARGS)
{
	Call call = {.id = call_id(fcinfo, 0, 2)};
	Jsonb *result = call_json(fcinfo, 1, "result");
	ClaimState *state = claim_state_to_change();
	Turn turn;

	if (!is_our_claim(&call.id))
		refuse(REFUSAL_NOT_CLAIMED, &call, NULL);

	once_begin(&turn, &call, TO_SETTLE);
	once_save(&turn, RECORD_SUCCEEDED, result_pack(result, 0));
	once_end(&turn);

	state->open_claims--;
	if (strcmp(state->open_key, key_to_cstring(call.id.key)) == 0)
		state->open_key[0] = '\0';

	if (result == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(result);
}
