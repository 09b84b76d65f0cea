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
typedef struct Scope
{
	struct Scope *parent;
	Extent head;
	Extent tail;
	bool is_loop;  /* or is within one */
	List *handled; /* C strings: what its own handlers catch */

	/* For the outline's reader to fill in */
	List *all_handled;
	List *ignores;
} Scope;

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
	Scope *scope;
	struct Guard *guard;
} Fragment;

typedef enum GuardKind
{
	GUARD_TRUE,
	GUARD_FALSE,
	GUARD_ROWS,	   /* the query has rows */
	GUARD_ERROR,   /* a handler is running */
	GUARD_NOT_LEFT /* no RETURN, EXIT or CONTINUE was reached */
} GuardKind;

/* One thing that must hold for a fragment to run */
typedef struct Guard
{
	GuardKind kind;
	struct Guard *outer;
	Fragment *test;

	/* GUARD_NOT_LEFT: the guards of the way out, from exit up to start */
	struct Guard *exit;
	struct Guard *start;
} Guard;

typedef struct Outline
{
	List *scopes;	 /* each after its parent */
	List *fragments; /* in order, as far as any error */
	Parsed error;	 /* if it has a message */
} Outline;

extern Outline plpgsql_outline(const Text *body);

#endif /* IDEMKEY_PLPGSQL_H */
