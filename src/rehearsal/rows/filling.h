/*
 * filling.h
 *		What rows a table gets.
 *
 * The command includes this too, so it must use nothing from the server.
 */
#ifndef IDEMKEY_ROWS_FILLING_H
#define IDEMKEY_ROWS_FILLING_H

/* The command asks for a later one each time that a migration fails. */
typedef enum Filling
{
	FILLING_VARIED,
	FILLING_DISTINCT, /* no two rows are alike, or have the same parent */
	FILLING_TIDY,	  /* no nulls either, and keys that no file uses */
	FILLING_SINGLE,	  /* one tidy row */
	FILLING_NONE
} Filling;

#endif /* IDEMKEY_ROWS_FILLING_H */
