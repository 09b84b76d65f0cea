/*
 * written_rows.h
 *		Seeing the rows that a query inserts or updates.
 */
#ifndef IDEMKEY_TRANSCRIPT_WRITTEN_ROWS_H
#define IDEMKEY_TRANSCRIPT_WRITTEN_ROWS_H

#include "executor/execdesc.h"

#include "rehearsal/transcript/entry.h"

/* Have a query that has started add its rows to *entry, unless that is NULL. */
extern void watch_written_rows(const QueryDesc *query,
							   TranscriptEntry *const *entry);

#endif /* IDEMKEY_TRANSCRIPT_WRITTEN_ROWS_H */
