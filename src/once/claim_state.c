/*
 * claim_state.c
 *		What this transaction has claimed, and what it may write.
 *
 * A savepoint's rollback undoes a claim's record, so it has to undo what is
 * kept here too.  A subtransaction gets a copy of the frame when it first
 * changes it.  Its rollback drops the copy, and its commit hands it outward.
 * There are never more frames than levels, however many claims are made.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "errors.h"
#include "once/claim_state.h"

static ClaimState blank;
static ClaimState *top = &blank;

const ClaimState *
claim_state(void)
{
	return top;
}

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

/* Its work would be committed, with no result to give a retry. */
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

void
claim_state_init(void)
{
	RegisterXactCallback(at_transaction, NULL);
	RegisterSubXactCallback(at_subtransaction, NULL);
}
