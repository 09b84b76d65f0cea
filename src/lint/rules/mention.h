/*
 * mention.h
 *		The tables, columns and functions that a raw statement names.
 */
#ifndef IDEMKEY_MENTION_H
#define IDEMKEY_MENTION_H

#include "nodes/parsenodes.h"

typedef struct ColumnMention
{
	List *tables;	  /* RangeVars that it may belong to, nearest first */
	const char *name; /* NULL for the whole row */
	bool assigned;	  /* given a value, and not read */
} ColumnMention;

/* Zeroes are an empty set. */
typedef struct Mentions
{
	List *tables;	  /* RangeVars */
	List *columns;	  /* ColumnMentions */
	List *row_fields; /* C strings: the x of NEW.x and OLD.x */
	List *calls;	  /* FuncCalls */
} Mentions;

extern void mentions_collect(Mentions *mentions, Node *statement);

#endif /* IDEMKEY_MENTION_H */
