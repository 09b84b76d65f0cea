/*
 * plpgsql.h
 *		The outline of a PL/pgSQL body: each fragment of SQL in it, with the
 *		blocks and conditions that enclose the fragment.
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

/* A statement that contains others: a block, IF, CASE or loop */
typedef struct Compound
{
	struct Compound *parent;
	Extent head;
	Extent tail;
	Looping loop;  /* of it and the loops around it */
	List *handled; /* error conditions that its handlers catch */

	/* Filled in by statement.c, including what the parents contribute */
	List *all_handled;
	List *ignores;
} Compound;

typedef enum FragmentKind
{
	/* These are passed to the visitor as statements */
	FRAGMENT_STATEMENT,
	FRAGMENT_PERFORM,
	FRAGMENT_VALUE,	  /* an expression that is assigned to something */
	FRAGMENT_DYNAMIC, /* an expression whose value is run */

	/* These are only checked for syntax */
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

/*
 * One condition that must hold for a fragment to run.  Following "outer" gives
 * all the others.
 */
typedef struct Branch
{
	BranchKind kind;
	struct Branch *outer;
	Fragment *test;

	/*
	 * For BRANCH_NOT_LEFT: the conditions of the RETURN, EXIT or CONTINUE are
	 * the Branches from "exit" outwards, up to but not including "start".
	 */
	struct Branch *exit;
	struct Branch *start;
} Branch;

typedef struct Outline
{
	List *compounds; /* each after its parent */
	List *fragments; /* in order, as far as any error */
	Parsed error;	 /* error.message is NULL if there is none */
} Outline;

extern Outline plpgsql_outline(const Text *body);

#endif /* IDEMKEY_PLPGSQL_H */
