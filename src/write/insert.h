/*
 * insert.h
 *		The keyed insert of one row, shared by insert() and insert_many().
 */
#ifndef IDEMKEY_INSERT_H
#define IDEMKEY_INSERT_H

#include "once/once.h"
#include "write/executor/series.h"

/* The row to insert, its table, and the columns to save as the result */
typedef struct Insert
{
	Relation table;
	const char *table_name; /* qualified and quoted */
	Jsonb *request;			/* an object of column names and values */
	bool whole_row;			/* does the result have every column? */
	List *result_columns;	/* if not, the names of those it has */
	Series *series;			/* for a batch; else NULL */

	/*
	 * The last INSERT that was built, and a request that it serves, or NULL.
	 * Requests must therefore last as long as the Insert.
	 */
	StringInfoData sql;
	Jsonb *sql_request;
} Insert;

extern Insert insert_open(FunctionCallInfo fcinfo);
extern Jsonb *insert_request(Datum datum);
extern Answer insert_once(Insert *insert, RecordId id, Jsonb *identity,
						  Refusal *refusal);

#endif /* IDEMKEY_INSERT_H */
