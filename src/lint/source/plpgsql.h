/*
 * plpgsql.h
 *		The outline of a PL/pgSQL body: its SQL, and what governs each piece.
 */
#ifndef IDEMKEY_PLPGSQL_H
#define IDEMKEY_PLPGSQL_H

#include "lint/source/parse.h"

/* Where a statement is, for finding its comments */
typedef struct Extent
{
	int lead; /* the end of the token before it */
	Span span;
} Extent;

/* A statement that holds others */
typedef struct Compound
{
	struct Compound *parent;
	Extent head;
	Extent tail;
	bool is_loop;  /* or is within one */
	List *handled; /* C strings: what its own handlers catch */

	/* For the outline's reader to fill in */
	List *all_handled;
	List *ignores;
} Compound;

typedef enum FragmentKind
{
	/* These give statements */
	FRAGMENT_STATEMENT,
	FRAGMENT_PERFORM,
	FRAGMENT_VALUE,	  /* an expression that is assigned to something */
	FRAGMENT_DYNAMIC, /* an expression whose value is run */

	/* These are only checked */
	FRAGMENT_EXPRESSION,
	FRAGMENT_TARGET, /* what is assigned to */
	FRAGMENT_TYPE
} FragmentKind;

typedef struct Fragment
{
	FragmentKind kind;
	Span span;
	Span into; /* an INTO clause, which is not SQL */
	const Extent *statement;
	Compound *compound;
	struct Branch *branch;
} Fragment;

typedef enum BranchKind
{
	BRANCH_TRUE,
	BRANCH_FALSE,
	BRANCH_ROWS,	/* the query has rows */
	BRANCH_ERROR,	/* a handler is running */
	BRANCH_NOT_LEFT /* no RETURN, EXIT or CONTINUE was reached */
} BranchKind;

/* One thing that must hold for a fragment to run */
typedef struct Branch
{
	BranchKind kind;
	struct Branch *outer;
	Fragment *test;

	/* BRANCH_NOT_LEFT: the guards of the way out, from exit up to start */
	struct Branch *exit;
	struct Branch *start;
} Branch;

typedef struct Outline
{
	List *compounds; /* each after its parent */
	List *fragments; /* in order, as far as any error */
	Parsed error;	 /* if it has a message */
} Outline;

extern Outline plpgsql_outline(const Text *body);

#endif /* IDEMKEY_PLPGSQL_H */
