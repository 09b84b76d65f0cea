/*
 * plan.h
 *		The safe form of a statement that blocks, gathered stage by stage.
 */
#ifndef IDEMKEY_PLAN_H
#define IDEMKEY_PLAN_H

#include "lint/rules/rule.h"
#include "lint/rules/snippet.h"

/* In the order in which they run.  plan.c groups them into deploys. */
typedef enum Stage
{
	STAGE_PREPARE,	 /* change the catalog */
	STAGE_BACKFILL,	 /* outside a transaction */
	STAGE_CONSTRAIN, /* add constraints NOT VALID */
	STAGE_VALIDATE,
	STAGE_BUILD,   /* outside a transaction */
	STAGE_RELEASE, /* drop keys that are about to be replaced */
	STAGE_FINISH,  /* change the catalog, relying on all the above */
	STAGE_TIDY,	   /* drop the checks that served as proofs */
	STAGE_COUNT
} Stage;

typedef struct Plan
{
	Model *model;
	const Script *script;
	const Step *step;
	Snippet statement;
	Fix stages[STAGE_COUNT];
	List *required;	   /* Columns that it makes NOT NULL */
	List *assignments; /* for the backfill */
	Fix advice;		   /* comments that follow the last deploy */
} Plan;

/* A constraint that the statement adds */
typedef struct NewConstraint
{
	Table *table;
	const Constraint *node;
	const char *name;
	Snippet body;		/* after any CONSTRAINT and name */
	const char *column; /* that it is written beside, if any */
} NewConstraint;

#define plan_sql(plan, stage, ...) fix_sql(&(plan)->stages[stage], __VA_ARGS__)
#define plan_comment(plan, stage, ...)                                         \
	fix_comment(&(plan)->stages[stage], __VA_ARGS__)
#define plan_advice(plan, ...) fix_comment(&(plan)->advice, __VA_ARGS__)

/* plan.c */
extern Plan *plan_begin(const Review *review);
extern const char *plan_text(const Plan *plan);
extern bool command_causes(const AlterTableCmd *cmd, const Work *work);
extern const Work *plan_command_work(const Plan *plan,
									 const AlterTableCmd *cmd);
extern Object *plan_created(const Plan *plan, const Node *node,
							ObjectType kind);
extern const char *table_sql(const Table *table);
extern const char *name_beside(const Table *table, const char *name);

/* plan_index.c */
extern void plan_index(Plan *plan, const IndexStmt *statement,
					   const Work *work);
extern void plan_key(Plan *plan, const NewConstraint *key);

/* plan_constraint.c */
extern void plan_constraint(Plan *plan, Table *table, const Constraint *node,
							Snippet clause, const char *column);
extern void plan_proof(Plan *plan, const Table *table, const char *name,
					   const char *condition);
extern void plan_own_backfill(Plan *plan, const Table *table,
							  const char *column);
extern void plan_not_null(Plan *plan, const Table *table, const char *name);

/* plan_column.c */
extern bool plan_new_column(Plan *plan, Table *table, const AlterTableCmd *cmd,
							Snippet command);
extern void plan_type_change(Plan *plan, Table *table, const AlterTableCmd *cmd,
							 Snippet command);
extern void plan_backfill(Plan *plan, const Table *table);

/* plan_partition.c */
extern void plan_partition(Plan *plan, const Table *parent,
						   const PartitionBoundSpec *bound);

#endif /* IDEMKEY_PLAN_H */
