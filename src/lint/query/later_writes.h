/*
 * later_writes.h
 *		How the rest of a file can keep a data change from applying twice.
 */
#ifndef IDEMKEY_QUERY_LATER_WRITES_H
#define IDEMKEY_QUERY_LATER_WRITES_H

#include "lint/query/dml.h"
#include "lint/report/memo.h"

/* How many of a DO block's latest queries may have set a variable */
#define RECENT_QUERIES 8

/*
 * The writes that a file has made so far.  Steps are numbered from 1, and each
 * entry holds the number of the last step to make that write.
 */
typedef struct Writes
{
	int step;
	int block_step; /* the current top-level statement or DO block */
	int definition_step;
	Memo *tables;
	Memo *columns;
	Memo *values;
	Node *recent[RECENT_QUERIES];
	int queries;
	MemoryContext block_context; /* holds "recent"; may be NULL */
} Writes;

extern void writes_begin_step(Writes *writes, const Step *step);
extern void writes_end_step(Writes *writes, Deploy *deploy);
extern bool table_was_cleared(const Writes *writes, const Table *table);
extern bool column_was_reset(const Writes *writes, const Table *table,
							 const char *column);
extern List *insert_later_writes(Writes *writes, Deploy *deploy,
								 const Table *table, Node *query);
extern List *update_later_writes(Writes *writes, Deploy *deploy,
								 const Update *update);
extern const char *update_refills(Writes *writes, Deploy *deploy,
								  const Update *update, List **later_writes);
extern bool any_later_write_came(List *later_writes);

#endif /* IDEMKEY_QUERY_LATER_WRITES_H */
