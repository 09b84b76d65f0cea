/*
 * rollout.h
 *		Rollouts: fixes that replace a blocking statement by several stages.
 */
#ifndef IDEMKEY_FIX_ROLLOUT_H
#define IDEMKEY_FIX_ROLLOUT_H

#include "lint/fix/fix.h"
#include "lint/fix/snippet.h"
#include "lint/model/describe.h"
#include "lint/report/detector.h"

/* The stages, in the order in which they run */
typedef enum Stage
{
	STAGE_PREPARE,	 /* change the catalog */
	STAGE_BACKFILL,	 /* outside a transaction */
	STAGE_CONSTRAIN, /* add constraints NOT VALID */
	STAGE_VALIDATE,
	STAGE_BUILD,   /* outside a transaction */
	STAGE_RELEASE, /* drop keys that are being replaced */
	STAGE_FINISH,  /* change the catalog, relying on all the above */
	STAGE_TIDY,	   /* drop the CHECKs added to avoid scans */
	STAGE_COUNT
} Stage;

typedef struct Rollout
{
	Model *model;
	const Script *script;
	const Step *step;
	Snippet statement;
	Fix stages[STAGE_COUNT];
	List *required;	   /* Columns already made NOT NULL */
	List *assignments; /* the SET list of the backfill */
	Fix advice; /* work left undone; if any, the whole fix becomes advice */
} Rollout;

/* A constraint that the statement adds */
typedef struct NewConstraint
{
	Table *table;
	const Constraint *node;
	const char *name;
	Snippet body;		/* what follows "CONSTRAINT name" */
	const char *column; /* its column, if a column constraint */
} NewConstraint;

#define rollout_sql(rollout, stage, ...)                                       \
	fix_sql(&(rollout)->stages[stage], __VA_ARGS__)
#define rollout_comment(rollout, stage, ...)                                   \
	fix_comment(&(rollout)->stages[stage], __VA_ARGS__)
#define rollout_advice(rollout, ...)                                           \
	fix_comment(&(rollout)->advice, __VA_ARGS__)

/* rollout.c */
extern Rollout *rollout_begin(const Deploy *deploy);
extern const char *rollout_text(const Rollout *rollout);
extern bool command_causes(const AlterTableCmd *cmd, const Work *work);
extern const Work *rollout_command_work(const Rollout *rollout,
										const AlterTableCmd *cmd);
extern Object *rollout_created(const Rollout *rollout, const Node *node,
							   ObjectType kind);

/* rollout_index.c */
extern void rollout_index(Rollout *rollout, const IndexStmt *statement,
						  const Work *work);
extern void rollout_key(Rollout *rollout, const NewConstraint *key);

/* rollout_constraint.c */
extern void rollout_constraint(Rollout *rollout, Table *table,
							   const Constraint *node, Snippet clause,
							   const char *column);
extern void rollout_proof(Rollout *rollout, const Table *table,
						  const char *name, const char *condition);
extern void rollout_own_backfill(Rollout *rollout, const Table *table,
								 const char *column);
extern void rollout_not_null(Rollout *rollout, const Table *table,
							 const char *name);

/* rollout_column.c */
extern bool rollout_new_column(Rollout *rollout, Table *table,
							   const AlterTableCmd *cmd, Snippet command);
extern void rollout_type_change(Rollout *rollout, Table *table,
								const AlterTableCmd *cmd, Snippet command);
extern void rollout_backfill(Rollout *rollout, const Table *table);

/* rollout_partition.c */
extern void rollout_partition(Rollout *rollout, const Table *parent,
							  const PartitionBoundSpec *bound);

#endif /* IDEMKEY_FIX_ROLLOUT_H */
