/*
 * due.h
 *		Scanning the outbox for the rows that are due, oldest first.
 */
#ifndef IDEMKEY_DUE_H
#define IDEMKEY_DUE_H

#include "ledger/outbox.h"

/* Which rows a scan returns */
typedef struct DueFilter
{
	const char *operation;
	TimestampTz from; /* bounds on due_at, both inclusive */
	TimestampTz until;
	bool with_doubtful; /* are the rows that are in doubt wanted too? */
} DueFilter;

typedef struct DueScan DueScan;

extern DueScan *due_begin_scan(Relation outbox, const DueFilter *filter);
extern bool due_next(DueScan *scan, OutboxEntry *entry);
extern void due_skip_writer(DueScan *scan, const char *writer);
extern void due_end_scan(DueScan *scan);

#endif /* IDEMKEY_DUE_H */
