/*
 * budget.h
 *		When an effect may be attempted again, and until when.
 */
#ifndef IDEMKEY_OUTSIDE_BUDGET_H
#define IDEMKEY_OUTSIDE_BUDGET_H

#include "ledger/progress.h"

extern TimestampTz budget_end(const Record *record, const Progress *progress);
extern TimeOffset budget_backoff(int attempt);

#endif /* IDEMKEY_OUTSIDE_BUDGET_H */
