/*
 * writes.h
 *		Observing which tables a statement writes, and which values it changes.
 */
#ifndef IDEMKEY_WATCH_WRITES_H
#define IDEMKEY_WATCH_WRITES_H

#include "executor/execdesc.h"

typedef struct WriteSummary
{
	bool wrote_rows;
	bool changed_values; /* writing equal values is no change */
	bool computes;		 /* did an update store anything but constants? */
	bool found_none;	 /* did the writes of some table find no row? */
} WriteSummary;

/* Call these as a query starts and ends. */
extern void writes_begin(const QueryDesc *query);
extern void writes_end(const QueryDesc *query);

/* Add the events for the writes so far, and forget those writes. */
extern WriteSummary writes_report(void);

#endif /* IDEMKEY_WATCH_WRITES_H */
