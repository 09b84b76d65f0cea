/*
 * script.h
 *		Reading a migration file, one forward (not down) statement at a time.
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

/* A statement that a migration tool was seen to send */
typedef struct Recorded
{
	const char *sql;
	const char *transaction; /* the same for all statements of one */
	bool begun;				 /* did a BEGIN come before it in that? */
} Recorded;

typedef struct Script
{
	/* Set by the caller, who zeroes the rest */
	const char *name; /* may be NULL */
	const char *text;
	int length;
	TransactionSetting transaction;
	List *variables;			 /* DefElems with String values */
	const Runner *given_runner;	 /* overrides the markers; may be NULL */
	const Runner *folder_runner; /* overrides the name; may be NULL */
	bool
		is_recorded; /* is "recorded" read in place of the file's statements? */
	List *recorded;

	/* Set by script_open() */
	const Runner *runner;
	bool atomic;			/* do its statements start in one transaction? */
	bool wrapped;			/* does the runner send BEGIN and COMMIT for it? */
	bool commits_with_note; /* so that its runner can never run it twice */
	bool has_down;			/* it has a down section with a statement in it */
	bool is_code;			/* it is a program, and not SQL */
	bool creates_table;
	bool has_settings; /* might a SET change what its statements mean? */

	/* The line of a statement for which the runner refuses the file, or 0 */
	int mixed_line;

	/* Why the runner will not run all of it as it is written, or NULL */
	const char *refusal;
	Place refusal_place;

	/* Those of its first and last Recorded statements, or NULL */
	const char *first_transaction;
	const char *last_transaction;

	Phase phase;
	const char *recovery;
	List *backfilled;	/* each a List of Strings: [schema,] table, column */
	List *file_ignores; /* Ignores for the whole file */
	List *ignores;		/* every Ignore in the file, used or not */

	struct ScriptState *state; /* private */
} Script;

typedef enum SourceKind
{
	SOURCE_STATEMENT, /* tree is set */
	SOURCE_ERROR,	  /* message says what is wrong */
	SOURCE_OPAQUE	  /* cannot be analysed; message says why */
} SourceKind;

/* How often the loops around a statement may repeat it, from least to most */
typedef enum Looping
{
	LOOP_NONE,
	LOOP_FEW,  /* over an array, or a short range */
	LOOP_ROWS, /* once for each row of a query */
	LOOP_OPEN  /* any number of times */
} Looping;

/*
 * What script_read() passes to its visitor.
 *
 * A DO block is passed as itself, and then as each statement in its body.
 * PERFORM and assignments are passed as SelectStmts, and COMMIT as a
 * TransactionStmt.  CREATE FUNCTION is passed as itself, followed by any syntax
 * errors in its body.
 *
 * Some runners give each part of a file its own transaction, as Liquibase does
 * for each changeset.  The Script then describes the first part.  Between two
 * parts we pass a COMMIT if the earlier one was in a transaction, and a BEGIN
 * if the later one is.  Both have by_runner set.
 *
 * A very long VALUES list has only its first rows in the tree.
 */
typedef struct SourceStatement
{
	SourceKind kind;
	Place place;	/* of its first token, or of the error */
	int first_line; /* 0 unless it is one of the file's top-level statements */
	Node *tree;		/* a raw parse tree, without the RawStmt */
	const char *text; /* the tree's locations refer to this */
	const char *message;
	List *ignores;		   /* Ignores for it, or for a block around it */
	List *truncated_names; /* C strings: identifiers that are too long */
	bool in_directive; /* an error in an "idemkey:" comment, and not in SQL */
	bool by_runner;	   /* a BEGIN or COMMIT that is not in the file */

	/*
	 * Is it sent in one query with others?  The server then keeps a transaction
	 * block open until the query ends, even after a COMMIT.
	 */
	bool in_one_query;

	/*
	 * Raw expressions that must all be true for the statement to run, from a DO
	 * block or from psql's \if.  Their locations do not refer to "text".
	 */
	List *conditions;

	/* Only within a DO block */
	bool nested;
	List *handled; /* names or SQLSTATEs of the errors that are caught */
	Looping loop;
} SourceStatement;

typedef void (*SourceVisitor)(const SourceStatement *statement, void *arg);

extern void script_open(Script *script);

/*
 * Can the script undo a migration?  It must have a statement, and no syntax
 * error.  We look at its down sections, and with "whole" at the others too.
 */
extern bool script_can_undo(Script *script, bool whole);

/*
 * Call visit() for each statement.  The statement, and whatever the visitor
 * allocates in CurrentMemoryContext, are freed after each statement, including
 * nested ones.  Ignores last as long as the Script.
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
