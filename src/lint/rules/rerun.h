/*
 * rerun.h
 *		The parts of the check that imagines a file's second run.
 *
 * Each state here is of one file, and starts out zeroed.
 */
#ifndef IDEMKEY_RERUN_H
#define IDEMKEY_RERUN_H

#include "lint/rules/dml.h"
#include "lint/rules/memo.h"
#include "lint/rules/rule.h"

/* The names that a file takes and frees */
typedef struct Names
{
	Memo *slots;
	Memo *origins;
} Names;

/* A step's need for a name to be free, or taken, that it was first to touch */
typedef struct Obstacle
{
	const struct NameSlot *slot;
	bool needs_free;
	const char *what;	  /* "column t.c already exists" */
	const Change *change; /* good during the step only */
} Obstacle;

/* rerun_obstacle.c */
extern List *names_apply(Names *names, Review *review);
extern bool obstacle_stands(const Obstacle *obstacle);
extern bool object_starts_empty(const Names *names, const Object *object);

/* How many of a DO block's latest queries may have set a variable */
#define RECENT_QUERIES 8

/* What a file has written, by the number of the last step to do so */
typedef struct Writes
{
	int step;
	int block_step; /* of the statement, or the DO that it is in */
	int definition_step;
	Memo *tables;
	Memo *columns;
	Memo *values;
	Node *recent[RECENT_QUERIES];
	int queries;
	MemoryContext block_context; /* holds those, or is NULL */
} Writes;

/* rerun_excuse.c */
extern void writes_begin_step(Writes *writes, const Step *step);
extern void writes_end_step(Writes *writes, Review *review);
extern bool table_was_cleared(const Writes *writes, const Table *table);
extern bool column_was_reset(const Writes *writes, const Table *table,
							 const char *column);
extern List *insert_excuses(Writes *writes, Review *review, const Table *table,
							Node *query);
extern List *update_excuses(Writes *writes, Review *review,
							const Update *update);
extern const char *update_refills(Writes *writes, Review *review,
								  const Update *update, List **excuses);
extern bool any_excuse_holds(List *excuses);

/* rerun_fix.c */
extern const char *fix_repeated_update(const Review *review,
									   const Change *change);
extern const char *fix_repeated_insert(const Review *review,
									   const Change *change);
extern const char *fix_unnamed(const Review *review, const Change *change);
extern const char *fix_obstacle(const Review *review, const Change *change);
extern const char *fix_index_build(const Review *review);

#endif /* IDEMKEY_RERUN_H */
