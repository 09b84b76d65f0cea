/*
 * claim_state.c
 *		Per-transaction state: open claims, and permission to write to protected
 *		tables.
 *
 * Rolling back to a savepoint undoes a claim's record, so it must undo this
 * state too.  We therefore keep a stack of ClaimStates.  A subtransaction
 * pushes a copy of the top entry when it first changes the state.  If it rolls
 * back the copy is dropped, and if it commits the copy passes to its parent.
 * The stack is never deeper than the subtransaction nesting, however many
 * claims are made.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "utils/memutils.h"

#include "errors.h"
#include "once/claim_state.h"

PG_FUNCTION_INFO_V1(idemkey_simulate_commit);

/* The bottom of the stack: the state in which every transaction starts */
static ClaimState blank;
static ClaimState *top = &blank;

/* Return the current state, for reading only. */
const ClaimState *
claim_state(void)
{
	return top;
}

/*
 * Return the current state for modification, first pushing a copy if the top
 * entry belongs to an outer subtransaction level.
 */
ClaimState *
claim_state_to_change(void)
{
	int level = GetCurrentTransactionNestLevel();

	if (top->level < level)
	{
		ClaimState *copy =
			MemoryContextAlloc(TopTransactionContext, sizeof(ClaimState));

		*copy = *top;
		copy->outer = top;
		copy->level = level;
		top = copy;
	}
	return top;
}

/*
 * When a subtransaction that changed the state ends, drop its entry (on abort)
 * or give the entry to the parent, replacing any the parent had (on commit).
 */
static void
at_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
				  SubTransactionId parent, void *arg)
{
	ClaimState *outer = top->outer;

	if (top->level < GetCurrentTransactionNestLevel())
		return;

	if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		pfree(top);
		top = outer;
	}
	else if (event == SUBXACT_EVENT_COMMIT_SUB && --top->level == outer->level)
	{
		top->outer = outer->outer;
		pfree(outer);
	}
}

/*
 * Raise the error for committing with a claim that was never completed.  The
 * claim's work would be committed with no saved result to give to a retry.
 */
static void
refuse_open_claims(void)
{
	ereport(
		ERROR, errcode(ERRCODE_IDEMKEY_CLAIM),
		top->open_key[0] != '\0'
			? errmsg("claim of idempotency key \"%s\" was not completed",
					 top->open_key)
			: errmsg("a claim of an idempotency key was not completed"),
		errdetail("The transaction has been rolled back."),
		errhint(
			"Call idemkey.complete() for each claim, and again if a savepoint's rollback has undone that."));
}

/*
 * Refuse to commit or prepare while a claim is open, and reset the state when
 * the transaction ends.  The entries are freed with TopTransactionContext.
 */
static void
at_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		if (top->open_claims > 0)
			refuse_open_claims();
	}
	else
		top = &blank;
}

/*
 * simulate_commit(): do what at_transaction() does at a commit.  This is for an
 * application's tests that run many requests in one transaction.
 */
Datum
idemkey_simulate_commit(PG_FUNCTION_ARGS)
{
	ClaimState *state = claim_state_to_change();

	if (state->open_claims > 0)
		refuse_open_claims();
	*state = (ClaimState){.outer = state->outer, .level = state->level};
	PG_RETURN_VOID();
}

void
claim_state_init(void)
{
	RegisterXactCallback(at_transaction, NULL);
	RegisterSubXactCallback(at_subtransaction, NULL);
}
