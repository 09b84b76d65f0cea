/*
 * layout.h
 *		Whose file this is, and how its markers divide it.
 */
#ifndef IDEMKEY_LAYOUT_H
#define IDEMKEY_LAYOUT_H

#include "nodes/pg_list.h"

#include "lint/source/runners.h"
#include "lint/source/text.h"

/* The text between two markers.  No statement runs past its end. */
typedef struct Section
{
	Span span;
	bool down;
	bool skipped;		   /* the runner does not run it on PostgreSQL */
	bool begins;		   /* the runner starts a new transaction, */
	bool no_transaction;   /* or goes on without one */
	const char *delimiter; /* ends a statement, as a semicolon does */
	bool is_recorded; /* the runner notes it as done, apart from the rest */
	List *rollback;	  /* the Spans of comments that undo it */
} Section;

typedef struct Layout
{
	const Runner *runner;
	List *sections;
	bool no_transaction; /* for the whole file */
	bool has_rollback;
} Layout;

extern Layout layout_read(const char *name, const Text *text);

#endif /* IDEMKEY_LAYOUT_H */
