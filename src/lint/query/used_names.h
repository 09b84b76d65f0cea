/*
 * used_names.h
 *		The tables, columns and functions that a raw statement names.
 */
#ifndef IDEMKEY_QUERY_USED_NAMES_H
#define IDEMKEY_QUERY_USED_NAMES_H

#include "nodes/parsenodes.h"

typedef struct UsedColumn
{
	List *tables;	  /* RangeVars it may belong to, innermost first */
	const char *name; /* NULL for the whole row */
	bool assigned;	  /* is it written, and not read? */
} UsedColumn;

/* A zeroed struct is an empty set. */
typedef struct UsedNames
{
	List *tables;	  /* RangeVars */
	List *columns;	  /* UsedColumns */
	List *row_fields; /* C strings: the x of NEW.x and OLD.x */
	List *calls;	  /* FuncCalls */
} UsedNames;

extern void used_names_collect(UsedNames *used, Node *statement);

#endif /* IDEMKEY_QUERY_USED_NAMES_H */
