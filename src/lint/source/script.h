/*
 * script.h
 *		Reading a migration file, one forward statement at a time.
 */
#ifndef IDEMKEY_SCRIPT_H
#define IDEMKEY_SCRIPT_H

#include "nodes/parsenodes.h"

#include "lint/source/runners.h"

typedef enum Phase
{
	PHASE_NONE,
	PHASE_EXPAND,
	PHASE_MIGRATE,
	PHASE_CONTRACT
} Phase;

/* Counted from 1, in characters, in the file as it was saved */
typedef struct Place
{
	int line;
	int column;
} Place;

/* One rule that an "ignore" or "ignore-file" comment names */
typedef struct Ignore
{
	const char *rule;
	Place place;
	bool used;
} Ignore;

typedef enum TransactionSetting
{
	TRANSACTION_AUTO,
	TRANSACTION_ON,
	TRANSACTION_OFF
} TransactionSetting;

typedef struct Script
{
	/* Set by the caller, who zeroes the rest */
	const char *name; /* may be NULL */
	const char *text;
	int length;
	TransactionSetting transaction;
	List *variables; /* DefElems with String values */

	/* Set by script_open() */
	const Runner *runner;
	bool atomic;   /* its statements start out in one transaction block */
	bool wrapped;  /* and the runner itself begins and commits that block */
	bool has_down; /* it has a down section with a statement in it */
	Phase phase;
	const char *recovery;
	List *backfilled;	/* each a List of Strings: [schema,] table, column */
	List *file_ignores; /* Ignores for the whole file */
	List *ignores;		/* all Ignores, whether or not they find a statement */

	struct ScriptState *state; /* private */
} Script;

typedef enum SourceKind
{
	SOURCE_STATEMENT, /* tree is set */
	SOURCE_ERROR,	  /* message says what is wrong */
	SOURCE_OPAQUE	  /* message says what cannot be seen */
} SourceKind;

/*
 * A DO block is given as itself, and then as each statement in it.  PERFORM and
 * assignments are given as SelectStmts, COMMIT as a TransactionStmt.  CREATE
 * FUNCTION is given as itself, and then as any errors in its body.
 *
 * Where a runner gives each part of a file its own transaction, as Liquibase
 * does each changeset, the Script describes the first part.  Between two parts
 * come a COMMIT if the one was atomic and a BEGIN if the next is, both marked
 * by_runner.
 *
 * A very long VALUES list has only its first rows in the tree.
 */
typedef struct SourceStatement
{
	SourceKind kind;
	Place place;	  /* of its first token, or of the error */
	Node *tree;		  /* a raw parse tree, without the RawStmt */
	const char *text; /* what tree's locations index; no final semicolon */
	const char *message;
	List *ignores;		   /* Ignores for it, or for a block around it */
	List *truncated_names; /* C strings: identifiers that are too long */
	bool by_runner;		   /* a BEGIN or COMMIT that is not in the file */

	/*
	 * Raw expressions that all hold if it runs, from a DO block or psql's \if.
	 * Their locations do not index text.
	 */
	List *conditions;

	/* Only within a DO block */
	bool nested;
	List *handled; /* the names and SQLSTATEs of the conditions caught */
	bool in_loop;
} SourceStatement;

typedef void (*SourceVisitor)(const SourceStatement *statement, void *arg);

extern void script_open(Script *script);
extern bool script_is_empty(const Script *script);

/*
 * The statement, and whatever the visitor allocates in CurrentMemoryContext,
 * are freed after each statement, nested ones too.  Ignores last as the Script
 * does.
 */
extern void script_read(Script *script, SourceVisitor visit, void *arg);

/*
 * A placeholder with no value is read as a name such as __schema__.  This puts
 * the placeholders back into a message or a fix.
 */
extern const char *script_restore_placeholders(const Script *script,
											   const char *text);

/*
 * The raw trees of the statements in a SQL or PL/pgSQL function body, with its
 * expressions and assignment targets as SelectStmts.  Leaves out what does not
 * parse, and gives NIL for any other language.
 */
extern List *body_trees(const char *language, const char *body);

#endif /* IDEMKEY_SCRIPT_H */
