/*
 * frame.c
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
#include "write/frame.h"

static Frame blank;
static Frame *top = &blank;

const Frame *
frame_current(void)
{
	return top;
}

Frame *
frame_to_change(void)
{
	int level = GetCurrentTransactionNestLevel();

	if (top->level < level)
	{
		Frame *copy = MemoryContextAlloc(TopTransactionContext, sizeof(Frame));

		*copy = *top;
		copy->outer = top;
		copy->level = level;
		top = copy;
	}
	return top;
}

static void
frame_at_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	Frame *outer = top->outer;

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
frame_at_transaction(XactEvent event, void *arg)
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
frame_init(void)
{
	RegisterXactCallback(frame_at_transaction, NULL);
	RegisterSubXactCallback(frame_at_subtransaction, NULL);
}
