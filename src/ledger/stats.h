/*
 * stats.h
 *		Counters of first runs, replays and so on, for each operation.
 */
#ifndef IDEMKEY_STATS_H
#define IDEMKEY_STATS_H

/* In the order of the columns of the view idemkey.stats */
typedef enum Counter
{
	COUNT_FIRST_RUNS,
	COUNT_REPLAYS,
	COUNT_MISMATCHES,
	COUNT_WAITS,
	COUNT_UNKEYED_WRITES,
	COUNTERS
} Counter;

extern void stats_preload(void);
extern void stats_count(const char *operation, Counter counter);

#endif /* IDEMKEY_STATS_H */
