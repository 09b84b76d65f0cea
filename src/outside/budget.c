/*
 * budget.c
 *		When an effect may be attempted again, and until when.
 */
#include "postgres.h"

#include <math.h>

#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "ledger/defaults.h"
#include "ledger/policy.h"
#include "outside/budget.h"

PG_FUNCTION_INFO_V1(idemkey_backoff);

/*
 * Return the time from which the policy allows no further attempt.  If the
 * first attempt's time was not stored, we count from the record's creation,
 * which was no later.
 */
TimestampTz
budget_end(const Record *record, const Progress *progress)
{
	const Policy *policy = policy_for(record->operation);

	if (progress->attempt == 0)
		return DT_NOEND;
	if (progress->attempt >= policy->max_attempts)
		return DT_NOBEGIN;
	return time_after(Max(progress->first_attempt_at, record->created_at),
					  &policy->retry_for);
}

/*
 * Return how long to wait after an attempt.  The limit is a second after the
 * first one, and doubles with each.  We wait for a random time between half of
 * the limit and all of it, so that effects which failed together spread out.
 */
TimeOffset
budget_backoff(int attempt)
{
	double limit = Min(ldexp(1, Max(attempt, 1) - 1), DEFAULT_BACKOFF_SECONDS);
	double dice = DatumGetFloat8(DirectFunctionCall1(drandom, (Datum) 0));

	return (TimeOffset) (USECS_PER_SEC * limit * (1 + dice) / 2);
}

/* backoff(attempt) */
Datum
idemkey_backoff(PG_FUNCTION_ARGS)
{
	Interval *span = palloc(sizeof(Interval));

	*span = (Interval){.time = budget_backoff(PG_GETARG_INT32(0))};
	PG_RETURN_INTERVAL_P(span);
}
