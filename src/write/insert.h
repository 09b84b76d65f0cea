/*
 * insert.h
 *		One row, once.
 */
#ifndef IDEMKEY_INSERT_H
#define IDEMKEY_INSERT_H

#include "once/once.h"

typedef struct Insert
{
	Relation table;
	const char *table_name; /* qualified and quoted */
	Jsonb *request;
	bool whole_row;
	List *result_columns; /* their names, unless whole_row */
} Insert;

extern Insert insert_open(FunctionCallInfo fcinfo);
extern Jsonb *insert_request(Datum datum);
extern Answer insert_once(Insert *insert, RecordId id, Jsonb *identity,
						  Refusal *refusal);

#endif /* IDEMKEY_INSERT_H */
